//! Job traces for queuecast: readers, transforms and generators.
