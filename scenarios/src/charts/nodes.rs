//! Jobs on nodes over time.

use serde::{Deserialize, Serialize};
use sim_core::metrics::{Grid, Span};
use sim_core::schedule::{Placements, Record};
use sim_core::{NodeId, Schedule, Seconds, SimTime, Site};

use crate::Case;

/// A node's row is divided into so many equal parts.
pub const SLOTS: u32 = u64::BITS;
/// Load cells cost about this much less to store and draw than bars.
const CELLS_PER_BAR: usize = 4;
const MOST_LOAD_ROWS: usize = 200;

/// A row per node or group of nodes, with what ran there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeChart {
    /// The first node of each row.
    pub rows: Vec<String>,
    /// The first second.
    pub start_s: i64,
    /// The second after the last.
    pub end_s: i64,
    /// What is drawn.
    pub cells: Cells,
}

/// Single jobs, or how busy the nodes were where there are too many to draw.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cells {
    /// Every run.
    Jobs(Vec<ChartJob>),
    /// For each row, a digit per step of time: the share of its CPUs that jobs held, in ninths.
    Load(Vec<String>),
}

/// One run: its label, user, start, end and wait, and its bars.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChartJob(pub String, pub String, pub i64, pub i64, pub Seconds, pub Vec<Bar>);

/// A first slot and a number of slots, counted down through all rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bar(pub u32, pub u32);

/// A run with its nodes.
struct Stay<'a> {
    record: &'a Record,
    span: Span,
    placements: &'a Placements,
    placement: u32,
}

impl Stay<'_> {
    fn cpus_by_node(&self) -> impl Iterator<Item = (NodeId, u32)> {
        self.placements.cpus_by_node(self.placement)
    }
}

impl NodeChart {
    pub(super) fn of(case: &Case<'_>, schedule: &Schedule, span: Span, most_bars: usize) -> Self {
        let stays = schedule.records.iter().filter_map(|record| {
            let run = record.run()?;
            let span = Span { start: run.start, end: record.end.unwrap_or(span.end) };
            Some(Stay { record, span, placements: &schedule.placements, placement: run.placement? })
        });
        let names = |step: usize| case.site.nodes.iter().step_by(step).map(|node| node.name.clone()).collect();
        let start_s = span.start.0;
        if stays.clone().map(|stay| stay.cpus_by_node().count()).sum::<usize>() <= most_bars {
            return Self {
                rows: names(1),
                start_s,
                end_s: span.end.0,
                cells: Cells::Jobs(jobs(case, stays.collect())),
            };
        }
        let nodes_per_row = case.site.nodes.len().div_ceil(MOST_LOAD_ROWS);
        let grid = Grid::covering(span, most_bars * CELLS_PER_BAR / MOST_LOAD_ROWS);
        let cells = Cells::Load(load(&case.site, stays, grid, nodes_per_row));
        Self { rows: names(nodes_per_row), start_s, end_s: grid.step(grid.steps).start.0, cells }
    }
}

/// Gives each run a part of its nodes' rows in proportion to its CPUs, from the slots that are free at its start.
fn jobs(case: &Case<'_>, mut stays: Vec<Stay<'_>>) -> Vec<ChartJob> {
    stays.sort_by_key(|stay| stay.span.start);
    let workload = &case.trace.workload;
    let mut held: Vec<Vec<(SimTime, u64)>> = vec![Vec::new(); case.site.nodes.len()];
    let job = |stay @ Stay { record, span, .. }| {
        let mut bars: Vec<Bar> = Vec::new();
        for (node, cpus) in stay.cpus_by_node() {
            let here = &mut held[node];
            here.retain(|&(end, _)| end > span.start);
            let mut free = !here.iter().fold(0, |taken, (_, slots)| taken | slots);
            let mut mine = 0;
            for _ in 0..(cpus * SLOTS / case.site.nodes[node].cpus.max(1)).clamp(1, free.count_ones().max(1)) {
                // Where more jobs share a node than it has slots, the last slot shows the latest.
                let slot = free.trailing_zeros().min(SLOTS - 1);
                (free, mine) = (free & !(1 << slot), mine | 1 << slot);
                match (bars.last_mut(), node.0 * SLOTS + slot) {
                    (Some(Bar(first, count)), next) if *first + *count == next => *count += 1,
                    (_, next) => bars.push(Bar(next, 1)),
                }
            }
            here.push((span.end, mine));
        }
        let job = &workload.jobs[record.job];
        let label = crate::job_label(&case.trace, record.job, record.task);
        ChartJob(label, workload.users[job.user].clone(), span.start.0, span.end.0, span.start - job.submit, bars)
    };
    stays.into_iter().map(job).collect()
}

fn load<'a>(site: &Site, stays: impl Iterator<Item = Stay<'a>>, grid: Grid, nodes_per_row: usize) -> Vec<String> {
    let groups = site.nodes.chunks(nodes_per_row);
    // How many more CPU-seconds each step holds than the one before, so that a long run costs no more than a short.
    let mut rises = vec![vec![0i64; grid.steps + 2]; groups.len()];
    for stay in stays {
        for (time, sign) in [(stay.span.start, 1), (stay.span.end, -1)] {
            let since = (time.0 - grid.start_s).clamp(0, grid.step_s * grid.steps as i64);
            let (step, into) = ((since / grid.step_s) as usize, since % grid.step_s);
            for (node, cpus) in stay.cpus_by_node() {
                let (row, cpus) = (&mut rises[node.index() / nodes_per_row], sign * i64::from(cpus));
                row[step] += cpus * (grid.step_s - into);
                row[step + 1] += cpus * into;
            }
        }
    }
    let rows = groups.zip(rises).map(|(nodes, rises)| {
        let full = nodes.iter().map(|node| f64::from(node.cpus)).sum::<f64>() * grid.step_s as f64;
        let held = rises[..grid.steps].iter().scan(0, |held, rise| {
            *held += rise;
            Some(char::from(b'0' + (*held as f64 / full * 9.0).round().min(9.0) as u8))
        });
        held.collect()
    });
    rows.collect()
}
