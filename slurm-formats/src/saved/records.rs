//! From what scontrol shows of a thing to the line that configures it.

use super::Saved;
use crate::InputError;
use crate::conf::{Line, Pair};
use crate::database::Verb;
use crate::keys::{CLUSTER, PARTITION};
use crate::setup::{Action, Step};
use crate::values::{is_any_of, is_unlimited, items};

/// Shown for a setting that was never made.
fn is_blank(pair: &Pair) -> bool {
    let is_memory = pair.key.contains("MemPer");
    is_any_of(&pair.value, &["", "(null)", "N/A", "(null type)", "GLOBAL"])
        || (is_memory && (is_unlimited(&pair.value) || pair.value == "0"))
}

/// Replaces `JobDefaults=DefCpuPerGPU=4,DefMemPerGPU=8000` with its settings.
fn unfolded(pair: Pair) -> Vec<Pair> {
    if !pair.is("JobDefaults") {
        return vec![pair];
    }
    items(&pair.value).filter_map(|setting| Pair::from_word(setting, &pair.origin)).collect()
}

/// The line with these keys only, each taken from the shown key beside it.
fn picked(shown: &Line, keys: &[(&str, &str)]) -> Line {
    let pick = |&(key, shown_key): &(&str, &str)| {
        shown.get(shown_key).filter(|pair| !is_blank(pair)).map(|pair| Pair::new(key, &pair.value, &pair.origin))
    };
    keys.iter().filter_map(pick).collect()
}

impl Saved {
    /// Takes one line of `scontrol show config`, which also lists other files' settings and the controller's state.
    pub(super) fn setting(&mut self, mut pair: Pair) -> Result<(), InputError> {
        if pair.key == "SLURM_VERSION" {
            let remedy = "correct the line, or remove it and give --slurm-version";
            self.release = Some(pair.value.parse().map_err(|problem: String| pair.error(problem, remedy))?);
        }
        if is_blank(&pair) || !pair.key.contains(char::is_lowercase) {
            return Ok(());
        }
        if let Some((number, "sec" | "min" | "nodes/min")) = pair.value.split_once(' ') {
            pair.value = number.to_owned();
        }
        self.cluster.extend(unfolded(pair).into_iter().filter(|pair| CLUSTER.find(&pair.key).is_some()));
        Ok(())
    }

    /// Takes a node, partition, reservation, switch or block.
    pub(super) fn record(&mut self, shown: Line) -> Result<(), InputError> {
        let Some(head) = shown.pairs.first() else { return Ok(()) };
        if is_blank(head) {
            return Err(head.error("the name is missing", "save the output again"));
        }
        match head.key.to_ascii_lowercase().as_str() {
            "nodename" => self.node(&shown),
            "partitionname" => self.partition(shown),
            "reservationname" => self.reservation(&shown),
            "switchname" if shown.get("Switches").is_some_and(|below| !is_blank(below)) => {
                self.topology.push(picked(&shown, &[("SwitchName", "SwitchName"), ("Switches", "Switches")]));
            }
            "switchname" => self.topology.push(picked(&shown, &[("SwitchName", "SwitchName"), ("Nodes", "Nodes")])),
            "blockname" => self.topology.push(picked(&shown, &[("BlockName", "BlockName"), ("Nodes", "Nodes")])),
            _ => {}
        }
        Ok(())
    }

    fn node(&mut self, shown: &Line) {
        const KEYS: [(&str, &str); 18] = [
            ("NodeName", "NodeName"),
            ("CPUs", "CPUTot"),
            ("Boards", "Boards"),
            ("Sockets", "Sockets"),
            ("CoresPerSocket", "CoresPerSocket"),
            ("ThreadsPerCore", "ThreadsPerCore"),
            ("RealMemory", "RealMemory"),
            ("MemSpecLimit", "MemSpecLimit"),
            ("CoreSpecCount", "CoreSpecCount"),
            ("CpuSpecList", "CPUSpecList"),
            ("RestrictedCoresPerGPU", "RestrictedCoresPerGPU"),
            ("TmpDisk", "TmpDisk"),
            ("Weight", "Weight"),
            ("Features", "Features"),
            ("Features", "AvailableFeatures"),
            ("Features", "ActiveFeatures"),
            ("Gres", "Gres"),
            ("Partitions", "Partitions"),
        ];
        let mut line = picked(shown, &KEYS);
        let origin = &shown.head().origin;
        let has = |states: &[&str]| {
            let is_mark = |c: char| !(c.is_ascii_alphabetic() || c == '_');
            shown.value("State").split(is_mark).any(|state| is_any_of(state, states))
        };
        if has(&["FUTURE"]) {
            line.put(Pair::new("State", "FUTURE", origin));
        } else if has(&["CLOUD"]) {
            line.put(Pair::new("State", "CLOUD", origin));
        }
        if has(&["DOWN", "DRAIN", "DRAINED", "DRAINING", "FAIL", "FAILING"]) {
            let outage = picked(shown, &[("NodeName", "NodeName"), ("Since", "Since")]);
            self.steps.push(Step { at: None, origin: origin.clone(), action: Action::Outage(outage) });
        }
        self.nodes.push(line);
    }

    fn partition(&mut self, shown: Line) {
        let is_setting = |pair: &Pair| PARTITION.find(&pair.key).is_some() && !is_blank(pair) && !pair.is("Topology");
        let mut line: Line = shown.pairs.into_iter().flat_map(unfolded).filter(is_setting).collect();
        if line.value("Exclusive").eq_ignore_ascii_case("NO") {
            line.remove("Exclusive");
        }
        line.modernise();
        self.partitions.push(line);
    }

    fn reservation(&mut self, shown: &Line) {
        const KEYS: [&str; 13] = [
            "ReservationName",
            "StartTime",
            "EndTime",
            "Duration",
            "Nodes",
            "PartitionName",
            "Flags",
            "Users",
            "Groups",
            "Accounts",
            "QOS",
            "Licenses",
            "MaxStartDelay",
        ];
        let mut line = picked(shown, &KEYS.map(|key| (key, key)));
        if shown.get("CoreIDs").is_some_and(|cores| !is_blank(cores)) {
            line.extend(picked(shown, &[("CoreCnt", "CoreCnt")]).pairs);
        }
        if let Some(nodes) = line.get_mut("Nodes").filter(|_| shown.value("Flags").contains("ALL_NODES")) {
            "ALL".clone_into(&mut nodes.value);
        }
        let origin = shown.head().origin.clone();
        self.steps.push(Step { at: None, origin, action: Action::Reservation(Verb::Add, line) });
    }
}
