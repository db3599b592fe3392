//! Suggestions for misspelt names.

use super::quoted;
use crate::InputError;

/// The candidate that a misspelt word most likely means, if any is near.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_WORD: usize = 100;
    if word.len() > LONGEST_WORD {
        return None;
    }
    let word = word.to_lowercase();
    let tolerance = (word.len() / 3).max(1);
    let distance = |candidate: &str| strsim::osa_distance(&word, &candidate.to_lowercase());
    let near = candidates.into_iter().filter(|candidate| candidate.len().abs_diff(word.len()) <= tolerance);
    let (distance, candidate) = near.map(|candidate| (distance(candidate), candidate)).min_by_key(|pair| pair.0)?;
    (distance <= tolerance).then_some(candidate)
}

/// A remedy that suggests the closest candidate, or `otherwise` if none is near.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>, otherwise: &str) -> String {
    closest(word, candidates).map_or_else(|| otherwise.to_owned(), |candidate| format!("did you mean `{candidate}`?"))
}

/// The error for a name that is not among the known ones, such as a partition's.
pub fn unknown_name<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> InputError {
    const MOST_LISTED: usize = 12;
    let mut known: Vec<&str> = known.collect();
    known.sort_unstable();
    let otherwise = match known.len() {
        1..=MOST_LISTED => format!("use one of {}", known.join(", ")),
        _ => "check the name".to_owned(),
    };
    InputError::new(format!("there is no {kind} {}", quoted(name)), did_you_mean(name, known, &otherwise))
}
