//! Times whole processes side by side.

use std::io;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use wait4::Wait4;

/// What one run of a command cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// User and system time of the process and the children that it waited for.
    pub processor: Duration,
    /// Time on the clock.
    pub wall: Duration,
    /// Peak resident memory in bytes.
    pub peak_memory: u64,
}

impl Cost {
    /// Runs a command, split into words as a shell would but with no shell to pay for. Its output is dropped.
    pub fn of(command: &str) -> io::Result<Self> {
        let failure = |problem: &dyn std::fmt::Display| io::Error::other(format!("`{command}`: {problem}"));
        let words = shlex::split(command).ok_or_else(|| failure(&"a quote is not closed"))?;
        let (program, arguments) = words.split_first().ok_or_else(|| failure(&"no program is named"))?;
        let began = Instant::now();
        let child = Command::new(program)
            .args(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let used = child.map_err(|error| failure(&error))?.wait4()?;
        if !used.status.success() {
            return Err(failure(&format_args!("{}; run it alone to see why", used.status)));
        }
        Ok(Self {
            processor: used.rusage.utime + used.rusage.stime,
            wall: began.elapsed(),
            peak_memory: used.rusage.maxrss,
        })
    }
}

/// The costs of each command. They take turns, so that a busy moment of the machine slows them all alike.
pub fn interleaved(commands: &[String], repeats: usize) -> io::Result<Vec<Vec<Cost>>> {
    let mut costs = vec![Vec::new(); commands.len()];
    for _ in 0..repeats {
        for (command, costs) in commands.iter().zip(&mut costs) {
            costs.push(Cost::of(command)?);
        }
    }
    Ok(costs)
}

/// The least, the median and the greatest of some measurements.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub greatest: f64,
}

impl Spread {
    /// Of at least one value.
    pub fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<f64> = values.collect();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Self { least: values[0], median: values[last / 2].midpoint(values[last.div_ceil(2)]), greatest: values[last] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_an_even_count_lies_between_the_middle_two() {
        assert_eq!(Spread::of([9.0, 1.0, 2.0, 4.0].into_iter()), Spread { least: 1.0, median: 3.0, greatest: 9.0 });
    }

    #[test]
    fn a_command_that_fails_gives_no_figure() {
        assert!(Cost::of("sh -c 'exit 0'").unwrap().peak_memory > 0);
        assert!(Cost::of("sh -c 'exit 3'").unwrap_err().to_string().contains("exit status: 3"));
        assert!(Cost::of("").is_err());
    }
}
