//! From an administrator's files to a site.

mod accounts;
mod changes;
mod commands;
mod configuration;
mod filter;
mod hardware;
mod helpers;
mod limits;
mod public_files;
mod saved_output;
mod support_page;
mod values;
