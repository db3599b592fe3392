//! `sweep` and `merge`.
