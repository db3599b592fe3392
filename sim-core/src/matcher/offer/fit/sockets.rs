//! Which of a node's sockets, and how many of their cores, stay in an offer.

use std::cmp::Reverse;

use super::Fit;
use crate::matcher::job::GresNeed;
use crate::matcher::offer::Stock;

impl Fit<'_> {
    pub(super) fn core_count(&self) -> u32 {
        self.cores.iter().sum()
    }

    /// Takes cores out of play for the rest of the pass.
    pub(super) fn release(&mut self, socket: usize, count: u32) {
        if count > 0 {
            self.held[socket] -= count;
            self.shrink(socket, count);
        }
    }

    /// Leaves cores out of this offer. A socket that has none left is out of play.
    fn shrink(&mut self, socket: usize, count: u32) {
        self.cores[socket] -= count;
        if self.cores[socket] == 0 {
            self.held[socket] = 0;
        }
        self.cpus = self.cpus.min(self.core_count() * self.threads);
    }

    /// Marks sockets, fullest first, until their devices suffice. Gives the devices within reach and the marks made.
    pub(super) fn mark_sockets(
        &mut self,
        need: &GresNeed,
        stock: &mut Stock,
        most: u64,
        cpus_each: Option<u32>,
    ) -> (u64, u32) {
        let request = &need.request;
        let least_cores = self.min_tasks.saturating_mul(self.job.size.cpus_per_task).div_ceil(self.threads);
        self.order.clear();
        self.order.extend(0..self.cores.len() as u32);
        self.order.sort_unstable_by_key(|&socket| (Reverse(self.cores[socket as usize]), socket));
        let (mut reachable, mut marks, mut enough) = (stock.anywhere, 0, false);
        for position in 0..self.order.len() {
            let socket = self.order[position] as usize;
            let mut here = stock.by_socket.get(socket).copied().unwrap_or(0);
            if let Some(each) = cpus_each.filter(|_| self.binds() && here > 0) {
                here = here.min((self.cores[socket] * self.threads / each).into());
            }
            let too_few = request.per_socket > stock.anywhere + here;
            if too_few || stock.anywhere + here == 0 {
                if let Some(count) =
                    stock.by_socket.get_mut(socket).filter(|_| too_few || self.job.demand.enforce_binding)
                {
                    stock.total = stock.total.saturating_sub(std::mem::take(count));
                }
                if self.progress.strict {
                    self.release(socket, self.cores[socket].min(self.core_count().saturating_sub(least_cores)));
                }
            }
            if self.binds() && self.cores[socket] == 0 {
                continue;
            }
            reachable += here;
            if (!enough && here > 0) || stock.anywhere > 0 {
                self.marked[socket] = true;
                marks += 1;
            }
            enough |= [most, request.per_node].iter().any(|&goal| goal > 0 && reachable >= goal);
        }
        (reachable, marks)
    }

    /// Sheds cores down to `keep`: those away from the devices, then always one of the fullest socket.
    pub(super) fn trim(&mut self, keep: u32, marks: u32) {
        let mut spare = self.core_count() - keep;
        if !self.binds() && marks != self.cores.len() as u32 {
            for socket in 0..self.cores.len() {
                if spare > 0 && !self.marked[socket] {
                    let count = spare.min(self.cores[socket]);
                    self.shrink(socket, count);
                    spare -= count;
                }
            }
        }
        if marks == 0 || spare == 0 {
            return;
        }
        // Taking one at a time levels the sockets off, and the earlier ones lose the odd cores.
        let marked = self.cores.iter().zip(self.marked.iter()).map(|(&cores, &marked)| if marked { cores } else { 0 });
        let (level, mut odd) = water_level(marked, spare);
        for socket in 0..self.cores.len() {
            if self.marked[socket] && self.cores[socket] >= level.max(1) {
                let extra = u32::from(odd > 0 && level > 0);
                odd -= extra;
                self.shrink(socket, self.cores[socket] - level + extra);
            }
        }
    }
}

/// The lowest level to which `counts` can be cut by taking no more than `spare`, and what is then left to take.
fn water_level(counts: impl Iterator<Item = u32> + Clone, spare: u32) -> (u32, u32) {
    let above = |level| counts.clone().map(|count| count.saturating_sub(level)).sum::<u32>();
    let (mut low, mut high) = (0, counts.clone().max().unwrap_or(0));
    while low < high {
        let middle = low.midpoint(high);
        if above(middle) <= spare { high = middle } else { low = middle + 1 }
    }
    (low, spare - above(low))
}
