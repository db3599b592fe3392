//! Explanations as data, taken from the matcher and the passes.
