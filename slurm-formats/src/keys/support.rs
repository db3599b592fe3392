//! The page on supported settings.
