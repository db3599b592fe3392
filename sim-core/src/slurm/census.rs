//! The queue by shape, so that a cycle can rule out a long queue of like jobs without walking it.

use crate::Seconds;
use crate::matcher::ShapeId;

#[derive(Default)]
pub(super) struct Census {
    /// Entries whose turn may do more than start them.
    pub odd: u32,
    by_shape: Vec<Count>,
    /// Includes every shape that has entries.
    shapes: Vec<ShapeId>,
}

#[derive(Clone, Copy, Default)]
struct Count {
    entries: u32,
    /// None of them is planned for less.
    shortest: Seconds,
    listed: bool,
}

impl Census {
    /// Counts an entry that is planned for at least so long, or an odd one.
    pub fn add(&mut self, shape: ShapeId, shortest: Option<Seconds>) {
        let Some(shortest) = shortest else { return self.odd += 1 };
        self.by_shape.resize(self.by_shape.len().max(shape.index() + 1), Count::default());
        let count = &mut self.by_shape[shape];
        count.shortest = if count.entries == 0 { shortest } else { count.shortest.min(shortest) };
        count.entries += 1;
        if !std::mem::replace(&mut count.listed, true) {
            self.shapes.push(shape);
        }
    }

    pub fn remove(&mut self, shape: ShapeId, is_odd: bool) {
        *if is_odd { &mut self.odd } else { &mut self.by_shape[shape].entries } -= 1;
    }

    /// Forgets the shapes that have no entry left, and counts the others.
    pub fn tidy(&mut self) -> usize {
        self.shapes.retain(|&shape| {
            let count = &mut self.by_shape[shape];
            count.listed = count.entries > 0;
            count.listed
        });
        self.shapes.len()
    }

    /// The shape at a position, with its shortest length.
    pub fn get(&self, position: usize) -> Option<(ShapeId, Seconds)> {
        self.shapes.get(position).map(|&shape| (shape, self.by_shape[shape].shortest))
    }
}
