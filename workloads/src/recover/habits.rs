//! Choosing each job's form: by its own placement, then by the other runs of its script, then by jobs of its size.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sim_core::{JobId, Workload};

use super::form::{Form, Forms};
use crate::intern::Interner;
use crate::sacct::shape::Shape;

type ByForm<T> = [T; Form::ALL.len()];

/// What a record with an open form has in common with others.
#[derive(Clone, Copy)]
pub struct Kind {
    /// Its partition, and whether it has GPUs.
    pool: u32,
    /// Its partition, CPUs and GPUs.
    size: u32,
    /// Those and its memory.
    request: u32,
    /// Whether it got several nodes, if it started.
    spread: Option<bool>,
}

/// The kind of each shape, given those that are open.
pub fn kinds<'a>(shapes: impl Iterator<Item = Option<Shape<'a>>>) -> Vec<Option<Kind>> {
    let (mut pools, mut sizes, mut requests) = (Interner::default(), Interner::default(), Interner::default());
    let mut kind = |shape: Shape<'a>| {
        let pool = pools.number_owned((shape.partition, shape.requested.gpus() > 0));
        let size = sizes.number_owned((shape.partition, shape.requested.cpus, shape.requested.gpus()));
        let request = requests.number_owned((size, shape.requested.memory));
        Kind { pool, size, request, spread: shape.allocated.map(|held| held.nodes > 1) }
    };
    shapes.map(|shape| shape.map(&mut kind)).collect()
}

/// One user's jobs with the same request and limit, which are taken to be written alike.
#[derive(Default)]
struct Script {
    pool: u32,
    size: u32,
    /// How many of its runs each form explains.
    votes: ByForm<u32>,
    /// Whether the matcher has been asked about one.
    is_tested: bool,
    has_started: bool,
}

impl Script {
    /// Counts a run, whose `allowed` forms are none unless it was tested. One that spread can have had only one.
    fn add_run(&mut self, kind: Kind, allowed: &mut Forms) {
        self.is_tested |= !allowed.is_empty();
        self.has_started |= kind.spread.is_some();
        if kind.spread == Some(true) {
            *allowed = Forms::from_iter([Form::Totals]);
        }
        allowed.iter().for_each(|form| self.votes[form as usize] += 1);
    }

    /// Those of these forms that explain most runs.
    fn best_of(&self, forms: Forms) -> Forms {
        let most = forms.iter().map(|form| self.votes[form as usize]).max();
        Forms::such_that(|form| forms.has(form) && Some(self.votes[form as usize]) == most)
    }
}

/// The form of each job. `explained` has what the recorded placements allow.
pub fn choose(workload: &Workload, kind_of: impl Fn(JobId) -> Option<Kind>, explained: &[(JobId, Forms)]) -> Vec<Form> {
    let mut allowed = vec![Forms::default(); workload.jobs.len()];
    explained.iter().rev().for_each(|&(job, forms)| allowed[job] = forms);
    let (mut numbers, mut scripts) = (Interner::default(), Vec::new());
    let mut script_of = Vec::with_capacity(allowed.len());
    for ((id, job), allowed) in (0..).map(JobId).zip(&workload.jobs).zip(&mut allowed) {
        script_of.push(kind_of(id).map(|kind| {
            let number = numbers.number_owned((job.user, kind.request, job.time_limit));
            if number as usize == scripts.len() {
                scripts.push(Script { pool: kind.pool, size: kind.size, ..Script::default() });
            }
            scripts[number as usize].add_run(kind, allowed);
            number
        }));
    }
    let shares = shares_by_size(&scripts);
    let form = |(number, allowed): (Option<u32>, Forms)| {
        let script = &scripts[number? as usize];
        likeliest(script.best_of(Forms::such_that(|_| true).preferring(allowed)), &shares[&script.size])
    };
    script_of.into_iter().zip(allowed).map(|job| form(job).unwrap_or(Form::OneNode)).collect()
}

/// The commonest of these forms. Staying on one node speaks against the form that need not.
fn likeliest(forms: Forms, shares: &ByForm<f64>) -> Option<Form> {
    const CHANCE_OF_STAYING: f64 = 0.2;
    let weight = |form: Form| shares[form as usize] * if form == Form::Totals { CHANCE_OF_STAYING } else { 1.0 };
    forms.iter().reduce(|best, form| if weight(form) > weight(best) { form } else { best })
}

/// How many scripts allow each set of forms.
type Tally = BTreeMap<Forms, u32>;

/// How common each form is among the scripts of each size. A size with few scripts leans on the rest of its pool.
///
/// Where none was tested, all that is known is which spread, and the others count as kept to one node.
fn shares_by_size(scripts: &[Script]) -> FxHashMap<u32, ByForm<f64>> {
    /// In scripts.
    const WEIGHT_OF_POOL: f64 = 20.0;
    let any_tested = scripts.iter().any(|script| script.is_tested);
    let (mut pools, mut sizes) = (FxHashMap::<u32, Tally>::default(), FxHashMap::<(u32, u32), Tally>::default());
    for script in scripts {
        let (pool, size) =
            (pools.entry(script.pool).or_default(), sizes.entry((script.pool, script.size)).or_default());
        if script.is_tested || (script.has_started && !any_tested) {
            let is_voted = script.votes.iter().any(|&votes| votes > 0);
            let forms = script.best_of(Forms::such_that(|form| is_voted || form == Form::OneNode));
            [pool, size].into_iter().for_each(|tally| *tally.entry(forms).or_default() += 1);
        }
    }
    let even = [1.0 / Form::ALL.len() as f64; Form::ALL.len()];
    let pools: FxHashMap<u32, _> =
        pools.iter().map(|(&pool, tally)| (pool, likeliest_shares(tally, even, 1.0))).collect();
    sizes.iter().map(|(&(pool, size), tally)| (size, likeliest_shares(tally, pools[&pool], WEIGHT_OF_POOL))).collect()
}

/// Expectation-maximisation: a script counts towards each form that it allows, in proportion to that form's share.
///
/// The shares that are `expected` count as `weight` further scripts.
fn likeliest_shares(tally: &Tally, expected: ByForm<f64>, weight: f64) -> ByForm<f64> {
    const ROUNDS: usize = 20;
    let all = weight + f64::from(tally.values().sum::<u32>());
    (0..ROUNDS).fold(expected, |shares, _| {
        let mut counts = expected.map(|share| share * weight);
        for (forms, &scripts) in tally {
            let total: f64 = forms.iter().map(|form| shares[form as usize]).sum();
            forms.iter().for_each(|form| counts[form as usize] += f64::from(scripts) * shares[form as usize] / total);
        }
        counts.map(|count| count / all)
    })
}
