//! The controller's checks of a submission, in Slurm's order.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::features::Features;
use super::gres::{Side, reconcile};
use super::identity::Directory;
use super::partitions::{self, Asked, Gate, Totals};
use super::request::JobRecord;
use super::{Admitted, Breach, Cause, Choice, JobDescription, Refusal, Request, SubmitError, defaults, feasibility};
use crate::matcher::{Demand, Matcher, ShapeId, Stage};
use crate::site::Enforce;
use crate::workload::{Constraint, JobOptions};
use crate::{Limit, NodeId, NodeSet, PartitionId, Site};

/// Indexes of the site, each built when it is first needed.
#[derive(Default)]
pub(super) struct Controller {
    nodes_by_name: FxHashMap<String, NodeId>,
    features: Option<Features>,
    directory: Option<Directory>,
    totals: FxHashMap<PartitionId, Totals>,
    /// The outcome of the fit test of each shape.
    fits: FxHashMap<ShapeId, Result<(), Stage>>,
}

impl Controller {
    pub fn forget(&mut self) {
        (self.features, self.directory) = (None, None);
        self.totals.clear();
    }

    pub fn check(
        &mut self,
        site: &Site,
        mut job: JobDescription,
        user: &str,
        matcher: &mut Matcher,
    ) -> Result<Admitted, Refusal> {
        let printed = std::mem::take(&mut job.warnings);
        match self.run_checks(site, job, user, matcher) {
            Ok(admitted) => {
                Ok(Admitted { late_refusal: admitted.late_refusal.map(|late| late.after(printed)), ..admitted })
            }
            Err(refusal) => Err(refusal.after(printed)),
        }
    }

    fn run_checks(
        &mut self,
        site: &Site,
        mut job: JobDescription,
        user: &str,
        matcher: &mut Matcher,
    ) -> Result<Admitted, Refusal> {
        let time_limit_typed = job.time_limit.is_some();
        self.check_form(site, &job, user)?;
        let tasks_sent = job.options.resources.tasks.is_some();
        complete_counts(site, &mut job);
        let (required, pool) = self.listed_nodes(site, &job)?;
        let (partitions, first) = partitions::resolve(site, &job.options.partitions)?;
        let directory = self.directory.get_or_insert_with(|| Directory::new(&site.accounting));
        let identity = directory.identify(site, user, &job.options, &partitions, first)?;
        let totals = self.totals(site, &partitions);
        Gate { site, totals, partitions: &partitions, first, identity: &identity, required: required.as_ref() }
            .check(&mut job)?;

        // The controller's own complaints go to its log, not to the user.
        let gres =
            reconcile(site, &mut job, Side::Controller).map_err(|refusal| Refusal { notes: Vec::new(), ..refusal });
        let excluded = self.excluded_nodes(site, &job.options, required.as_ref(), pool);
        let asked = &job.options.resources;
        let spread_max = asked.tasks.filter(|_| asked.spread).map(|tasks| tasks.min(site.nodes.len() as u32));
        let record = JobRecord {
            first_partition: first,
            min_nodes: job.min_nodes.unwrap_or(1),
            max_nodes: job.max_nodes.or(spread_max),
            min_cpus: job.min_cpus,
            tasks_sent,
            gres: gres.clone().unwrap_or_default(),
            required,
            excluded: excluded.clone().unwrap_or_default(),
            qos_flags: identity.qos_flags(site),
            privileged: identity.is_privileged(),
        };
        let request = self.request(site, job.options, record, &partitions, matcher);
        check_memory(site, &request)?;
        check_licences(site, &request.options)?;
        gres?;

        let late = excluded
            .and_then(|_| check_counts(site, &request, job.max_nodes))
            .and_then(|()| feasibility::check(site, &request, &identity, job.time_limit, matcher, &mut self.fits));
        Ok(Admitted {
            request: Rc::new(request),
            time_limit: job.time_limit,
            time_limit_typed,
            association: identity.association,
            qos: identity.qos,
            late_refusal: late.err(),
        })
    }

    /// The job in each of its partitions.
    pub fn request(
        &mut self,
        site: &Site,
        options: JobOptions,
        record: JobRecord,
        partitions: &[PartitionId],
        matcher: &mut Matcher,
    ) -> Request {
        let asked = Asked {
            min_nodes: Some(record.min_nodes),
            max_nodes: record.max_nodes,
            min_cpus: record.min_cpus,
            in_reservation: !options.reservations.is_empty(),
            privileged: record.privileged,
        };
        let resources = &options.resources;
        let choice = |&partition: &PartitionId| {
            let totals = self.totals(site, &[partition])[&partition];
            let (demand, memory_limit) = defaults::demand(site, resources, &record, partition, totals);
            let mut shape_with = |mut demand: Demand, constraint: Option<&Constraint>| {
                if let Some(constraint) = constraint {
                    self.features(site).apply(constraint, &mut demand.nodes);
                }
                matcher.intern(demand)
            };
            let preferred = resources.prefer.as_ref().map(|preference| shape_with(demand.clone(), Some(preference)));
            Choice {
                partition,
                shape: shape_with(demand, resources.constraint.as_ref()),
                preferred,
                asked,
                totals,
                memory_limit,
            }
        };
        let choices = partitions.iter().map(choice).collect();
        Request { options, choices, record }
    }

    fn features(&mut self, site: &Site) -> &Features {
        self.features.get_or_insert_with(|| Features::new(site))
    }

    /// The known totals, which include those of these partitions.
    fn totals(&mut self, site: &Site, partitions: &[PartitionId]) -> &FxHashMap<PartitionId, Totals> {
        for &id in partitions {
            self.totals.entry(id).or_insert_with(|| Totals::of(site, &site.partitions[id]));
        }
        &self.totals
    }

    /// The checks that come before the job has a partition.
    fn check_form(&mut self, site: &Site, job: &JobDescription, user: &str) -> Result<(), Refusal> {
        let (options, submission) = (&job.options, &site.submission);
        match job.time_limit {
            _ if options.nice < 0 && user != "root" => return Err(SubmitError::InvalidNice.into()),
            None if submission.require_time_limit => return Err(SubmitError::MissingTimeLimit.into()),
            Some(Limit::UNLIMITED) if submission.require_time_limit => return Err(SubmitError::InvalidTimeLimit.into()),
            _ => {}
        }
        let preference = options.resources.prefer.as_ref().filter(|_| !submission.ignore_unknown_preference);
        for (constraint, error) in [
            (options.resources.constraint.as_ref(), SubmitError::InvalidFeature),
            (preference, SubmitError::InvalidPreference),
        ] {
            let Some(constraint) = constraint else { continue };
            if site.release.behaviours().counts_need_brackets && !Features::counts_are_bracketed(constraint) {
                return Err(error.because(Cause::Options));
            } else if let Some(name) = self.features(site).unknown(constraint) {
                return Err(error.because(Cause::UnknownFeature(name.clone())));
            }
        }
        let most_tasks = submission.max_array_tasks.unwrap_or(u32::MAX);
        let limit = match options.array.as_ref().map(|array| &array.tasks) {
            Some(tasks) if tasks.last() >= Some(&submission.max_array_size) => submission.max_array_size,
            Some(tasks) if tasks.len() > most_tasks as usize => most_tasks,
            _ => return Ok(()),
        };
        Err(SubmitError::InvalidArray.because(Cause::ArraySize(limit)))
    }

    fn named_nodes(&mut self, site: &Site, names: &[String]) -> Result<Option<NodeSet>, Refusal> {
        if names.is_empty() {
            return Ok(None);
        } else if self.nodes_by_name.is_empty() {
            self.nodes_by_name.extend(site.each_node().map(|(id, node)| (node.name.clone(), id)));
        }
        let mut nodes = site.no_nodes();
        for name in names {
            let unknown = || SubmitError::InvalidNodeName.because(Cause::UnknownNode(name.clone()));
            nodes.insert(*self.nodes_by_name.get(name).ok_or_else(unknown)?);
        }
        Ok(Some(nodes))
    }

    /// `--nodelist` as required nodes, or else as a pool if it is longer than the job needs.
    fn listed_nodes(
        &mut self,
        site: &Site,
        job: &JobDescription,
    ) -> Result<(Option<NodeSet>, Option<NodeSet>), Refusal> {
        let asked = &job.options.resources;
        let Some(mut nodes) = self.named_nodes(site, &asked.required_nodes)? else { return Ok((None, None)) };
        let ends = nodes.first().zip(nodes.iter().next_back());
        if let Some((first, last)) = ends.filter(|_| asked.contiguous) {
            (first.0..last.0).for_each(|between| nodes.insert(NodeId(between)));
        }
        let is_pool = site.release.behaviours().long_node_list_is_a_pool && Some(nodes.len() as u32) > job.min_nodes;
        Ok(if is_pool { (None, Some(nodes)) } else { (Some(nodes), None) })
    }

    fn excluded_nodes(
        &mut self,
        site: &Site,
        options: &JobOptions,
        required: Option<&NodeSet>,
        pool: Option<NodeSet>,
    ) -> Result<Option<NodeSet>, Refusal> {
        let mut excluded = self.named_nodes(site, &options.resources.excluded_nodes)?;
        if let Some(node) =
            excluded.as_ref().zip(required).and_then(|(excluded, required)| excluded.and(required).first())
        {
            return Err(SubmitError::InvalidNodeName.because(Cause::RequiredAndExcluded(site.nodes[node].name.clone())));
        }
        if let Some(pool) = pool {
            excluded.get_or_insert_with(|| site.no_nodes()).unite(&site.all_nodes().without(&pool));
        }
        Ok(excluded)
    }
}

/// Fills in the counts that the client left open.
fn complete_counts(site: &Site, job: &mut JobDescription) {
    let asked = &mut job.options.resources;
    let listed = (!asked.required_nodes.is_empty()).then_some(asked.required_nodes.len() as u32);
    job.min_nodes = job.min_nodes.or(listed).or(site.release.behaviours().one_node_by_default.then_some(1));
    let per_node = asked.tasks_per_gpu.or(asked.tasks_per_node);
    asked.tasks = asked.tasks.or(job.min_nodes.zip(per_node).map(|(nodes, tasks)| nodes.saturating_mul(tasks)));
    if let Some(tasks) = asked.tasks.filter(|&tasks| tasks > job.min_cpus && !asked.overcommit) {
        job.min_cpus = tasks.saturating_mul(asked.cpus_per_task.unwrap_or(1));
    }
}

/// Where limits are enforced, memory that the user asks for must be within them.
fn check_memory(site: &Site, request: &Request) -> Result<(), Refusal> {
    let asked = &request.options.resources;
    let mut breaches = request
        .choices
        .iter()
        .map(|choice| Some(Breach::Memory { limit: choice.memory_limit? }.refusal(choice.partition)));
    let refusal = match site.submission.enforce_partition_limits {
        _ if asked.memory_per_node.is_none() && asked.memory_per_cpu.is_none() => None,
        Enforce::No => None,
        Enforce::Any => breaches.collect::<Option<Vec<_>>>().and_then(|mut all| all.pop()),
        Enforce::All => breaches.find_map(|breach| breach),
    };
    refusal.map_or(Ok(()), Err)
}

fn check_licences(site: &Site, options: &JobOptions) -> Result<(), Refusal> {
    for (name, _) in &options.licences {
        let asked = options
            .licences
            .iter()
            .filter(|(other, _)| other == name)
            .fold(0u64, |sum, (_, count)| sum.saturating_add(*count));
        let total = site.licences.iter().find(|(known, _)| known == name).map(|&(_, total)| total);
        if total.is_none_or(|total| asked > total) {
            return Err(SubmitError::InvalidLicence.because(Cause::Licence {
                name: name.clone(),
                asked,
                total: total.unwrap_or(0),
            }));
        }
    }
    Ok(())
}

fn check_counts(site: &Site, request: &Request, max_nodes: Option<u32>) -> Result<(), Refusal> {
    let nodes = request.record.min_nodes;
    match request.options.resources.tasks {
        _ if max_nodes.is_some_and(|most| most < nodes) => Err(SubmitError::InvalidNodeCount.because(Cause::Options)),
        Some(tasks @ 1..) if tasks < nodes && site.release.behaviours().tasks_bound_nodes => {
            Err(SubmitError::InvalidTaskCount.because(Cause::FewerTasksThanNodes { tasks, nodes }))
        }
        _ => Ok(()),
    }
}
