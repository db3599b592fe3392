//! The numbers that describe a schedule.
