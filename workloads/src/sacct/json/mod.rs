//! `sacct --json` of Slurm 21.08 and later, read one job at a time.

mod document;
mod job;
mod scalar;

use serde::de::IgnoredAny;
use slurm_formats::InputError;
use slurm_formats::text::Lines;

use self::document::{Document, REMEDY, first_value};
use self::job::Job;
use super::collect::Collector;
use crate::{Format, ReadOptions, Trace};

pub fn read(lines: Lines, options: &ReadOptions) -> Result<Trace, InputError> {
    let (mut document, mut collector) = (Document::new(lines), Collector::new(options, Vec::new()));
    let mut is_listed = false;
    // Exports of several periods may follow one another.
    while document.peek()?.is_some() {
        document.each_between(*b"{}", |document| {
            let key: String = document.value(|text| first_value(text))?;
            document.expect(b':')?;
            if key != "jobs" {
                return document.value(|text| first_value::<IgnoredAny>(text)).map(drop);
            }
            is_listed = true;
            document.each_between(*b"[]", |document| add_job(document, &mut collector))
        })?;
    }
    if is_listed {
        collector.finish(Format::Sacct)
    } else {
        Err(InputError::new("this JSON has no list of `jobs`", REMEDY))
    }
}

fn add_job(document: &mut Document, collector: &mut Collector) -> Result<(), InputError> {
    let line = document.line();
    document.value(|text| {
        let (job, length) = first_value::<Job>(text)?;
        Ok((job.with_cells(|cells| collector.add(cells, line)), length))
    })?
}
