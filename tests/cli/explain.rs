//! `try`, `why` and `check`.
