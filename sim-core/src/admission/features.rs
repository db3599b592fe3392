//! Which nodes a constraint allows.

use rustc_hash::FxHashMap;

use crate::matcher::NodeChoice;
use crate::workload::Constraint;
use crate::{NodeSet, Site};

/// The nodes with each feature.
pub(super) struct Features {
    nodes: FxHashMap<String, NodeSet>,
    none: NodeSet,
}

impl Features {
    pub fn new(site: &Site) -> Self {
        let mut nodes: FxHashMap<String, NodeSet> = FxHashMap::default();
        for (id, node) in site.each_node() {
            for feature in &node.features {
                nodes.entry(feature.clone()).or_insert_with(|| site.no_nodes()).insert(id);
            }
        }
        Self { nodes, none: site.no_nodes() }
    }

    /// The first feature that no node has.
    pub fn unknown<'a>(&self, constraint: &'a Constraint) -> Option<&'a String> {
        match constraint {
            Constraint::Feature(name) => Some(name).filter(|name| !self.nodes.contains_key(*name)),
            Constraint::And(left, right) | Constraint::Or(left, right) => {
                self.unknown(left).or_else(|| self.unknown(right))
            }
            Constraint::OneOf(options) => options.iter().find_map(|option| self.unknown(option)),
            Constraint::Counted(inner, _) => self.unknown(inner),
        }
    }

    /// Whether every count stands in brackets, or is the whole constraint.
    pub fn counts_are_bracketed(constraint: &Constraint) -> bool {
        fn has_bare_count(constraint: &Constraint) -> bool {
            match constraint {
                Constraint::Feature(_) | Constraint::OneOf(_) => false,
                Constraint::And(left, right) | Constraint::Or(left, right) => {
                    has_bare_count(left) || has_bare_count(right)
                }
                Constraint::Counted(..) => true,
            }
        }
        matches!(constraint, Constraint::Counted(inner, _) if matches!(**inner, Constraint::Feature(_)))
            || !has_bare_count(constraint)
    }

    /// Narrows a job's choice of nodes to a constraint.
    pub fn apply(&self, constraint: &Constraint, choice: &mut NodeChoice) {
        let mut bracketed = None;
        self.gather(constraint, choice, &mut bracketed);
        if choice.quotas.is_empty() {
            choice.with_features = Some(self.matching(constraint));
            return;
        }
        // Beside a count, Slurm holds the job's other nodes only to what stands in brackets.
        choice.quotas_are_disjoint = bracketed.is_some();
        choice.alternatives.clear();
        choice.with_features = bracketed.or_else(|| Some(choice.not_excluded.clone()));
    }

    fn gather(&self, constraint: &Constraint, choice: &mut NodeChoice, bracketed: &mut Option<NodeSet>) {
        match constraint {
            Constraint::Feature(_) => {}
            Constraint::And(left, right) | Constraint::Or(left, right) => {
                self.gather(left, choice, bracketed);
                self.gather(right, choice, bracketed);
            }
            Constraint::OneOf(options) => {
                choice.alternatives.extend(options.iter().map(|option| self.matching(option)));
                *bracketed = Some(self.matching(constraint));
                options.iter().for_each(|option| self.gather(option, choice, bracketed));
            }
            Constraint::Counted(inner, count) => choice.quotas.push((self.matching(inner), *count)),
        }
    }

    fn matching(&self, constraint: &Constraint) -> NodeSet {
        let union = |mut nodes: NodeSet, part: &Constraint| {
            nodes.unite(&self.matching(part));
            nodes
        };
        match constraint {
            Constraint::Feature(name) => self.nodes.get(name).unwrap_or(&self.none).clone(),
            Constraint::And(left, right) => self.matching(left).and(&self.matching(right)),
            Constraint::Or(left, right) => union(self.matching(left), right),
            Constraint::OneOf(options) => options.iter().fold(self.none.clone(), union),
            Constraint::Counted(inner, _) => self.matching(inner),
        }
    }
}
