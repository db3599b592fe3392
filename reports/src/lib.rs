//! Results of queuecast as tables, words, CSV, JSON and HTML.
