//! Files as text.
