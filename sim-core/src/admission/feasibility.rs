//! The last check at submission: could the job ever run in one of its partitions?

use rustc_hash::FxHashMap;

use super::identity::Identity;
use super::{Breach, Cause, Choice, Refusal, Request, SubmitError};
use crate::matcher::{Demand, Matcher, ShapeId, Stage};
use crate::site::{Enforce, MemoryRule, PartitionState};
use crate::{Limit, Mib, Site};

/// What one partition makes of the job.
enum Finding {
    Fits,
    /// It breaks a rule, which refuses it only where limits are enforced.
    Breaks(Breach),
    NeverFits(ShapeId, Stage),
}

pub(super) fn check(
    site: &Site,
    request: &Request,
    identity: &Identity<'_>,
    time_limit: Option<Limit>,
    matcher: &mut Matcher,
    fits: &mut FxHashMap<ShapeId, Result<(), Stage>>,
) -> Result<(), Refusal> {
    let enforce = site.submission.enforce_partition_limits;
    let breaks = |choice: &Choice, breach| {
        SubmitError::PartitionConfiguration.because(Cause::Partition(choice.partition, breach))
    };
    let (mut accepted, mut refusal, mut note) = (false, None, None);
    for choice in &request.choices {
        let down = site.partitions[choice.partition].state == PartitionState::Down;
        let finding = match choice.breach(site, time_limit, identity.qos.first().copied()) {
            Some(breach) if enforce == Enforce::All => return Err(breaks(choice, breach)),
            // The last partition that was looked at decides, and this one is not.
            Some(breach) if enforce == Enforce::Any || breach.skips_fit_test(site) => {
                refusal = refusal.or_else(|| (enforce == Enforce::Any).then(|| breaks(choice, breach)));
                continue;
            }
            None if down && enforce != Enforce::No => Finding::Fits,
            _ => examine(site, request, choice, identity, matcher, fits),
        };
        match finding {
            Finding::Fits if enforce == Enforce::All => accepted = true,
            Finding::Fits => return Ok(()),
            Finding::Breaks(breach) if enforce == Enforce::All => return Err(breaks(choice, breach)),
            Finding::Breaks(breach) => refusal = (enforce == Enforce::Any).then(|| breaks(choice, breach)),
            Finding::NeverFits(..) if down => refusal = None,
            Finding::NeverFits(shape, stage) => {
                let error = if stage == Stage::Topology {
                    SubmitError::TopologyConfiguration
                } else {
                    SubmitError::NodeConfiguration
                };
                note = matcher.unsuitable(shape).or(note).filter(|_| matcher.shape(shape).suitable.is_empty());
                refusal = Some(error.because(Cause::NeverFits(shape)).after(note.map(|lack| lack.words().into())));
            }
        }
    }
    refusal.filter(|_| !accepted).map_or(Ok(()), Err)
}

fn examine(
    site: &Site,
    request: &Request,
    choice: &Choice,
    identity: &Identity<'_>,
    matcher: &mut Matcher,
    fits: &mut FxHashMap<ShapeId, Result<(), Stage>>,
) -> Finding {
    if let Err(breach) = identity.check_access(site, &site.partitions[choice.partition]) {
        return Finding::Breaks(breach);
    } else if request.options.hold {
        return Finding::Fits;
    }
    let id = choice.preferred.filter(|_| !site.submission.ignore_unknown_preference).unwrap_or(choice.shape);
    let shape = matcher.shape(id);
    let (size, required) = (shape.demand.size, shape.required.as_ref().map_or(0, |required| required.len() as u32));
    let unsuitable = shape.suitable.is_empty()
        || shape.required.as_ref().is_some_and(|required| !required.is_subset(&shape.suitable));
    if unsuitable || size.own_max_nodes.is_some_and(|most| required > most) {
        return Finding::NeverFits(id, Stage::TooFewNodes);
    } else if size.max_nodes < size.min_nodes.max(required) {
        let limit = site.partitions[choice.partition].max_nodes.filter(|&limit| limit == size.max_nodes);
        let too_few = Breach::MinNodes { asked: size.max_nodes, limit: size.min_nodes };
        return Finding::Breaks(
            limit.map_or(too_few, |limit| Breach::MaxNodes { asked: size.min_nodes.max(required), limit }),
        );
    }
    let outcome = fits.entry(id).or_insert_with(|| {
        let tested = as_tested(site, id, matcher);
        let nodes = matcher.shape(id).suitable.clone();
        matcher.could_ever_fit(tested, &nodes).map(drop).map_err(|shortfall| shortfall.stage)
    });
    outcome.map_or_else(|stage| Finding::NeverFits(id, stage), |()| Finding::Fits)
}

/// The shape that the test at submission sees.
fn as_tested(site: &Site, shape: ShapeId, matcher: &mut Matcher) -> ShapeId {
    let demand = &matcher.shape(shape).demand;
    if site.release.behaviours().fit_test_ignores_memory_per_cpu && matches!(demand.memory, Some(MemoryRule::PerCpu(_)))
    {
        return matcher.intern(Demand { memory: Some(MemoryRule::PerNode(Mib(1))), ..Demand::clone(demand) });
    }
    shape
}
