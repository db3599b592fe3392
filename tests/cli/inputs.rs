//! Configurations, and what is said about bad ones.
