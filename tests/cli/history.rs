//! Recorded histories and `validate`.
