//! The report of `check`.

use std::io::{self, Write};

use scenarios::explain::{Audit, Finding, Issue, Probe, Symptom, Verdict};
use serde::Serialize;
use sim_core::{Limit, PartitionId};
use slurm_formats::values::Clock;

use super::fix::{FixReport, command};
use super::grant::Allocation;
use super::terms::{Cited, Terms, length, limit_words, listed, mb, some_of};
use super::{cause, indented, limit, section};
use crate::words::{counted, printable};

/// The traps in a configuration, and advice.
#[derive(Debug, Serialize)]
pub struct AuditReport {
    slurm_version: String,
    traps: usize,
    advice: usize,
    findings: Vec<FindingReport>,
    assumptions: Vec<String>,
}

#[derive(Debug, Serialize)]
struct FindingReport {
    /// `trap` or `advice`.
    severity: &'static str,
    kind: &'static str,
    /// The setting at fault, or the line that lacks one.
    #[serde(flatten)]
    setting: Option<Cited>,
    title: String,
    evidence: Vec<Evidence>,
    fix: FixReport,
    #[serde(skip)]
    place: Option<String>,
}

/// Requests that show a finding, and what becomes of them.
#[derive(Debug, Serialize)]
struct Evidence {
    requests: Vec<String>,
    sentences: Vec<String>,
}

impl AuditReport {
    /// Puts an audit into words.
    pub fn new(audit: &Audit) -> Self {
        let terms = Terms::new(&audit.site, &audit.origins);
        let traps = audit.findings.iter().filter(|finding| finding.is_trap).count();
        Self {
            slurm_version: audit.site.release.to_string(),
            traps,
            advice: audit.findings.len() - traps,
            findings: audit.findings.iter().map(|finding| FindingReport::new(&terms, finding)).collect(),
            assumptions: audit.assumptions.clone(),
        }
    }

    /// Writes it for a terminal.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let traps = if self.traps == 0 { "No traps".to_owned() } else { counted(self.traps as u64, "trap") };
        let advice = if self.advice == 0 {
            String::new()
        } else {
            format!(" and {} of advice", counted(self.advice as u64, "piece"))
        };
        writeln!(out, "{traps}{advice} on Slurm {}.", self.slurm_version)?;
        for finding in &self.findings {
            let place = finding.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
            writeln!(out, "\n{}", printable(&format!("{place}{}: {}", finding.severity, finding.title)))?;
            for evidence in &finding.evidence {
                indented(out, 2, &evidence.requests)?;
                indented(out, 4, &evidence.sentences)?;
            }
            indented(out, 2, &[format!("Fix, simulated: {}.", finding.fix.change())])?;
        }
        section(out, "Assumptions", &self.assumptions)
    }
}

impl FindingReport {
    fn new(terms: &Terms<'_>, finding: &Finding) -> Self {
        terms.take_cited();
        let (place, setting) = (terms.place(&finding.key), terms.take_cited().pop());
        let (kind, title, sentences) = describe(terms, &finding.issue);
        let evidence = match &finding.issue {
            Issue::Requests { symptoms, .. } => symptoms.iter().map(|symptom| evidence(terms, symptom)).collect(),
            _ => vec![Evidence {
                requests: finding.requests.iter().map(|request| command(request, &Clock::default())).collect(),
                sentences,
            }],
        };
        let fix = FixReport::of_settings(&finding.fix, finding.leeway, String::new());
        Self { severity: if finding.is_trap { "trap" } else { "advice" }, kind, setting, title, evidence, fix, place }
    }
}

fn describe(terms: &Terms<'_>, issue: &Issue) -> (&'static str, String, Vec<String>) {
    let site = terms.site;
    let max_time = |id: PartitionId| terms.of_partition(id, "MaxTime", limit_words(site.partitions[id].max_time));
    match issue {
        Issue::Requests { symptoms, partitions, nodes } => {
            let names = some_of(partitions.iter().map(|&id| site.partitions[id].name.clone()), 4);
            let place = format!(
                "{} {names}, on {}",
                if partitions.len() == 1 { "partition" } else { "partitions" },
                terms.nodes(nodes.iter().copied())
            );
            (kind(&symptoms[0]), format!("{} ({place})", title(symptoms)), Vec::new())
        }
        Issue::Unenforced(breach) => {
            let enforce = if terms.is_set("AccountingStorageEnforce") {
                format!("{} lacks `limits`", terms.setting("AccountingStorageEnforce", ""))
            } else {
                "AccountingStorageEnforce is not set".to_owned()
            };
            let sentences = vec![
                limit::arithmetic(terms, breach),
                format!("It runs all the same, because {enforce}: no QOS or association limit has any effect."),
            ];
            ("unenforced_limits", "limits are set but not enforced".to_owned(), sentences)
        }
        Issue::NeverDenied(breach) => {
            let sentences = vec![limit::arithmetic(terms, breach), "It is accepted and waits for ever.".to_owned()];
            ("never_denied", "jobs that a QOS can never allow are accepted".to_owned(), sentences)
        }
        Issue::OverlongAccepted(id) => {
            let sentence = format!(
                "It exceeds {}, but under {} it is accepted and waits for ever.",
                max_time(*id),
                terms.setting("EnforcePartLimits", "NO")
            );
            (
                "overlong_accepted",
                "jobs beyond a partition's limits are accepted and never run".to_owned(),
                vec![sentence],
            )
        }
        Issue::MemoryNotCounted(node) => {
            let sentence = format!(
                "Both run at once on a node with {}: --mem only rules out nodes that are too small.",
                mb(site.nodes[*node].usable_memory())
            );
            ("memory_not_counted", "memory is not counted, so jobs can run a node out of it".to_owned(), vec![sentence])
        }
        Issue::ShortWindow(id) => {
            let window = site.backfill.as_ref().map_or(Limit::UNLIMITED.or_a_year(), |backfill| backfill.window);
            let sentences = vec![
                format!("Backfill plans {} ahead, and jobs may run for {}.", terms.placed(length(window), "SchedulerParameters.bf_window"), max_time(*id)),
                "The second job's start lies beyond that, so nothing is kept for it and the third overtakes it. Wide jobs can starve this way.".to_owned(),
            ];
            ("short_backfill_window", "bf_window is shorter than the longest time limit".to_owned(), sentences)
        }
        Issue::IdleWeights(weights) => {
            let sentences = weights.iter().map(|(key, reason)| {
                format!("{} adds the same to this job as to any other: {reason}.", terms.setting(key, ""))
            });
            (
                "idle_priority_weights",
                format!("{} cannot change the order of jobs", listed(weights.iter().map(|(key, _)| (*key).to_owned()))),
                sentences.collect(),
            )
        }
    }
}

fn lacks_memory_default(symptom: &Symptom) -> bool {
    matches!(&symptom.verdict, Verdict::Runs { grant, .. } if grant.demand.memory.is_none() && !grant.demand.memory_follows_gpus())
}

fn kind(symptom: &Symptom) -> &'static str {
    match symptom.verdict {
        _ if lacks_memory_default(symptom) => "no_memory_default",
        Verdict::Runs { .. } => "stranded",
        Verdict::Refused(..) => "refused",
        _ => "never_runs",
    }
}

fn title(symptoms: &[Symptom]) -> String {
    let first = &symptoms[0];
    let jobs = match first.probe {
        Probe::OneCpu => "jobs without options".to_owned(),
        Probe::AllGpus(gpus) => format!("{gpus}-GPU jobs"),
        Probe::AllGpusOwnMemory(gpus) => format!("{gpus}-GPU jobs with their own --mem"),
        Probe::OneGpu => "1-GPU jobs".to_owned(),
        Probe::FullNode => "jobs that use every CPU of a node".to_owned(),
        Probe::Exclusive => "--exclusive jobs".to_owned(),
        Probe::CoresOnly => "jobs with one thread per core and memory per CPU".to_owned(),
        Probe::TasksPerNode => "jobs with --ntasks-per-node and no --nodes".to_owned(),
    };
    let also_typed = matches!(first.probe, Probe::AllGpus(_))
        && symptoms.iter().any(|symptom| matches!(symptom.probe, Probe::AllGpusOwnMemory(_)));
    let even = if also_typed { ", even those that give their own --mem" } else { "" };
    match first.verdict {
        _ if lacks_memory_default(first) => {
            "there is no memory default, so a job without --mem takes all of a node's memory".to_owned()
        }
        Verdict::Runs { .. } if first.probe == Probe::OneGpu => "a default strands GPUs".to_owned(),
        Verdict::Runs { .. } => "a default strands cores".to_owned(),
        Verdict::Refused(..) => format!("{jobs} are refused{even}"),
        _ => format!("{jobs} are accepted and never run{even}"),
    }
}

fn evidence(terms: &Terms<'_>, Symptom { submission, verdict, .. }: &Symptom) -> Evidence {
    let mut sentences = match verdict {
        Verdict::Runs { grant, packing, .. } => vec![Allocation { terms, submission, grant }.packing(packing)],
        Verdict::Refused(refusal, _) => vec![format!("Refused: {}", refusal.message())],
        _ => vec!["Accepted, but never starts.".to_owned()],
    };
    let has_figures = matches!(verdict, Verdict::Refused(_, Some(_)) | Verdict::Stuck(_));
    // The request says what the job needs, which is where an explanation of figures begins.
    sentences.extend(
        cause::of_verdict(terms, submission, "", verdict)
            .into_iter()
            .skip(has_figures.into())
            .filter(|line| !line.contains("must take part")),
    );
    Evidence { requests: vec![command(submission, &Clock::default())], sentences }
}
