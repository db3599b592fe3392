//! Numbers, counts with suffixes and memory sizes.

use sim_core::Mib;

use super::{invalid, quoted, split_digits, strip_prefix};
use crate::InputError;

/// The most memory in one value, 4 PiB, so that sums over a cluster cannot overflow.
pub const MAX_MEMORY: Mib = Mib(1 << 32);

/// Reads a whole number that fits the type.
pub fn integer<T: TryFrom<i128>>(text: &str) -> Result<T, InputError> {
    let number: i128 = text.parse().map_err(|_| invalid(text, "a whole number", "write digits, such as 16"))?;
    T::try_from(number).map_err(|_| out_of_range(text))
}

/// Reads a finite number such as `0.25`.
pub fn decimal(text: &str) -> Result<f64, InputError> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| invalid(text, "a number", "write it with a decimal point, such as 1.5"))
}

/// Reads a count that may end in `K`, `M`, `G`, `T` or `P`, each 1024 times the last.
pub fn count<T: TryFrom<u64>>(text: &str) -> Result<T, InputError> {
    let (digits, suffix) = split_digits(text);
    let factor = if suffix.is_empty() { Some(1) } else { unit_factor(suffix) };
    let factor = factor.filter(|_| !digits.is_empty());
    let factor = factor.ok_or_else(|| invalid(text, "a count", "write a whole number, such as 4 or 16K"))?;
    let count = digits.parse::<u64>().ok().and_then(|number| number.checked_mul(factor));
    count.and_then(|count| T::try_from(count).ok()).ok_or_else(|| out_of_range(text))
}

/// Reads memory in whole megabytes, or with `K`, `M`, `G`, `T` or `P`. Kilobytes round up.
pub fn memory(text: &str) -> Result<Mib, InputError> {
    if text.contains('.') {
        return Err(not_memory(text));
    }
    fractional_memory(text)
}

/// Reads memory as [`memory`] does, and also with a fraction as Slurm's tools print it: `1.50G`.
pub fn fractional_memory(text: &str) -> Result<Mib, InputError> {
    const MEGABYTE: u64 = 1 << 20;
    let (number, suffix) = text.split_at(text.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count());
    let factor = if suffix.is_empty() { Some(MEGABYTE) } else { unit_factor(suffix) };
    let (number, factor) = number.parse::<f64>().ok().zip(factor).ok_or_else(|| not_memory(text))?;
    let megabytes = Mib((number * (factor as f64 / MEGABYTE as f64)).ceil() as u64);
    if megabytes > MAX_MEMORY { Err(out_of_range(text)) } else { Ok(megabytes) }
}

/// The factor of a suffix such as `G`, `GB` or `GiB`.
pub(crate) fn unit_factor(suffix: &str) -> Option<u64> {
    ["K", "M", "G", "T", "P"].iter().zip(1..).find_map(|(unit, power)| {
        super::is_any_of(strip_prefix(suffix, unit)?, &["", "B", "iB"]).then(|| 1024u64.pow(power))
    })
}

fn not_memory(text: &str) -> InputError {
    invalid(text, "an amount of memory", "write whole megabytes, or add K, M, G or T, such as 4000 or 64G")
}

pub(super) fn out_of_range(text: &str) -> InputError {
    InputError::new(format!("{} is out of range", quoted(text)), "check its sign, its digits and its unit")
}
