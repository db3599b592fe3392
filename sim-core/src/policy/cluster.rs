//! A full cluster: admission as Slurm does it, and fits by the matcher, with failures remembered until they may be cured.

use std::collections::BTreeMap;

use super::machine::{Accepted, ClassId, FOR_EVER, Hold, Place, Resources, Search};
use super::nodes::{Nodes, Supply};
use super::requests::{Requests, Way, size_from};
use crate::admission::Refusal;
use crate::matcher::{Matcher, Placement, ShapeId};
use crate::metrics::Span;
use crate::run::RunError;
use crate::trail::{Mark, Trail};
use crate::{JobId, Seconds, SimTime, Site, Workload};

/// What is known of whether a class fits now.
#[derive(Clone, Default)]
struct Known {
    /// It had no room at this mark of the releases, when its ways had at most these supplies.
    no_room: Option<(Mark, Vec<Supply>)>,
    /// At this time and mark it fitted for no longer than this.
    longest: Option<((SimTime, Mark), Seconds)>,
    /// After so many changes it fitted here, for stays that reach no further reservation than this one.
    fit: Option<((u64, SimTime), Place)>,
}

pub(super) struct Cluster<'a> {
    site: &'a Site,
    pub requests: Requests<'a>,
    pub nodes: Nodes,
    known: Vec<Known>,
    /// What was lately given back. A request that did not fit can only fit through one of these.
    releases: Trail,
    /// How many reservations start at each later time.
    reserved: BTreeMap<SimTime, u32>,
    changes: u64,
}

impl<'a> Cluster<'a> {
    pub fn new(site: &'a Site, workload: &'a Workload) -> Result<Self, RunError> {
        let nodes = Nodes::new(Matcher::new(site));
        let requests = Requests::new(site, workload, &nodes.matcher)?;
        let (releases, reserved) = (Trail::new(site.nodes.len()), BTreeMap::new());
        Ok(Self { site, requests, nodes, known: Vec::new(), releases, reserved, changes: 0 })
    }

    pub fn site(&self) -> &'a Site {
        self.site
    }

    pub fn matcher(&self) -> &Matcher {
        &self.nodes.matcher
    }

    pub fn first_shape(&self, class: ClassId) -> ShapeId {
        self.requests.ways(class)[0].shape
    }

    fn describe(&self, way: &Way, placement: Placement) -> Place {
        let speeds = placement.shares.iter().map(|share| self.site.nodes[share.node].speed);
        Place {
            partition: self.nodes.matcher.shape(way.shape).partition,
            size: size_from(&self.nodes.matcher.amounts(&placement)),
            speed: speeds.fold(f64::INFINITY, f64::min),
            placement,
        }
    }

    /// The start of the last reservation that a job starting now would meet, or else now.
    fn horizon(&self, duration: Seconds) -> SimTime {
        self.reserved.range(..self.nodes.now + duration).next_back().map_or(self.nodes.now, |(&start, _)| start)
    }

    /// Whether the class fits from now through the horizon. The place is kept for the start that usually follows.
    fn fits_through(&mut self, class: ClassId, horizon: SimTime) -> bool {
        let key = (self.changes, horizon);
        if self.known[class].fit.as_ref().is_some_and(|(known, _)| *known == key) {
            return true;
        }
        let span = Span { start: self.nodes.now, end: horizon + 1 };
        for way in self.requests.ways(class) {
            let nodes = self.nodes.open_among(way.shape, &way.nodes);
            if let Some(placement) = self.nodes.place(way.shape, &nodes, span, !self.reserved.is_empty()) {
                self.known[class].fit = Some((key, self.describe(way, placement)));
                return true;
            }
        }
        false
    }

    fn note_no_room(&mut self, class: ClassId) {
        let supplies = self.requests.ways(class).iter().map(|way| {
            let mut supply = Supply::default();
            let open = self.nodes.open_among(way.shape, &way.nodes);
            open.iter()
                .filter_map(|node| self.nodes.ceiling_now(way.shape, node))
                .for_each(|ceiling| supply.add(ceiling));
            supply
        });
        self.known[class].no_room = Some((self.releases.mark(), supplies.collect()));
    }

    fn find_now(&mut self, class: ClassId, duration: Seconds) -> Option<(SimTime, Place)> {
        let fits =
            self.may_have_room(class) && duration <= self.longest_fit(class) && self.confirm_fit(class, duration);
        let (_, place) = self.known[class].fit.take_if(|_| fits)?;
        Some((self.nodes.now, place))
    }

    fn find_within(&mut self, class: ClassId, duration: Seconds, mut starts: Span) -> Option<(SimTime, Place)> {
        let mut best = None;
        for way in self.requests.ways(class) {
            if let Some((start, placement)) = self.nodes.earliest(way.shape, &way.nodes, starts, duration) {
                starts.end = start;
                best = Some((start, self.describe(way, placement)));
            }
        }
        best
    }

    /// The starts that may have opened since a search at this mark: any new fit uses a node that was released since.
    fn newly_open(&self, class: ClassId, duration: Seconds, starts: Span, mark: Mark) -> Span {
        let Some(released) = self.releases.since(mark) else { return starts };
        let mut first = starts.end;
        for way in self.requests.ways(class) {
            let mut untried = way.nodes.clone();
            for &node in released {
                if untried.contains(node) {
                    untried.remove(node);
                    let opening = self.nodes.opening(way.shape, node, Span { end: first, ..starts }, duration);
                    first = opening.map_or(first, |(start, _)| start);
                }
            }
        }
        Span { start: first, ..starts }
    }

    /// Searches with the job's own reservation lifted.
    fn find_instead(&mut self, search: Search<'_>, hold: &Hold) -> Option<(SimTime, Place)> {
        let (span, mark, own) = (hold.span, hold.searched, hold.place.as_ref()?);
        if mark == self.releases.mark() {
            return None;
        }
        self.nodes.change(&own.placement, span, false);
        let starts = Span { start: self.nodes.now, end: search.latest.min(span.start) + 1 };
        let starts = self.newly_open(search.class, search.duration, starts, mark);
        let found = (starts.seconds() > 0).then(|| self.find_within(search.class, search.duration, starts)).flatten();
        self.nodes.change(&own.placement, span, true);
        found.filter(|(start, place)| *start < span.start || place.placement != own.placement)
    }

    fn change(&mut self, hold: &Hold, add: bool) {
        let Some(place) = &hold.place else { return };
        self.nodes.change(&place.placement, hold.span, add);
        self.changes += 1;
        if !add {
            place.placement.shares.iter().for_each(|share| self.releases.add(share.node));
        }
        if hold.span.start > self.nodes.now {
            let count = self.reserved.entry(hold.span.start).or_default();
            *count = if add { *count + 1 } else { *count - 1 };
            if *count == 0 {
                self.reserved.remove(&hold.span.start);
            }
        }
    }
}

impl Resources for Cluster<'_> {
    fn admit(&mut self, job: JobId) -> Result<Result<Accepted, Box<Refusal>>, RunError> {
        let admitted = self.requests.admit(job, &mut self.nodes.matcher);
        self.known.resize_with(self.requests.classes(), Known::default);
        admitted
    }

    fn pinned(&mut self, class: ClassId, nodes: &[String]) -> Option<ClassId> {
        let pinned = self.requests.pinned(class, nodes, &mut self.nodes.matcher);
        self.known.resize_with(self.requests.classes(), Known::default);
        pinned
    }

    fn advance(&mut self, now: SimTime) {
        self.nodes.now = now;
        self.changes += 1;
        while let Some(begun) = self.reserved.first_entry().filter(|first| *first.key() <= now) {
            begun.remove();
        }
    }

    fn mark(&mut self) -> Mark {
        self.releases.mark()
    }

    fn find(&mut self, search @ Search { class, duration, latest, own }: Search<'_>) -> Option<Hold> {
        let now = self.nodes.now;
        let (start, place) = match own {
            Some(_) if latest == now && !(self.may_have_room(class) && self.confirm_fit(class, 1)) => None,
            Some(own) => self.find_instead(search, own),
            None if latest == now => self.find_now(class, duration),
            None => self.find_within(class, duration, Span { start: now, end: latest + 1 }),
        }?;
        Some(Hold {
            span: Span { start, end: start + duration },
            cpus: place.size.cpus,
            searched: self.mark(),
            place: Some(Box::new(place)),
        })
    }

    fn may_have_room(&mut self, class: ClassId) -> bool {
        let Some((mark, supplies)) = &mut self.known[class].no_room else { return true };
        let cured = self.releases.since(*mark).is_none_or(|released| {
            self.requests.ways(class).iter().zip(supplies).any(|(way, supply)| {
                let freed = released.iter().filter(|&&node| way.nodes.contains(node));
                freed.filter_map(|&node| self.nodes.ceiling_now(way.shape, node)).any(|ceiling| {
                    supply.add(ceiling);
                    supply.covers(self.nodes.matcher.shape(way.shape))
                })
            })
        });
        *mark = self.releases.mark();
        if cured {
            self.known[class].no_room = None;
        }
        cured
    }

    fn longest_fit(&mut self, class: ClassId) -> Seconds {
        let present = (self.nodes.now, self.releases.mark());
        self.known[class].longest.filter(|(when, _)| *when == present).map_or(FOR_EVER, |(_, longest)| longest)
    }

    fn confirm_fit(&mut self, class: ClassId, duration: Seconds) -> bool {
        let (now, horizon) = (self.nodes.now, self.horizon(duration));
        if self.fits_through(class, horizon) {
            return true;
        }
        if horizon == now || (self.longest_fit(class) == FOR_EVER && !self.fits_through(class, now)) {
            self.note_no_room(class);
        }
        self.known[class].longest = Some(((now, self.releases.mark()), horizon - now));
        false
    }

    fn take(&mut self, hold: &Hold) {
        self.change(hold, true);
    }

    fn give_back(&mut self, hold: &Hold) {
        self.change(hold, false);
    }
}
