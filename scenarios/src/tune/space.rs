//! The candidates of a search, as points with one coordinate per key.

use slurm_formats::InputError;
use slurm_formats::values::{self, did_you_mean, quoted};

use super::Range;
use crate::scenario::number_of;
use crate::{Axis, Scenario, Setting, Variant};

/// The position of a candidate along each dimension.
pub(super) type Point = Vec<u64>;

enum Dimension<'a> {
    Range(&'a Range),
    List(&'a Axis),
    /// No named variant, or one of these.
    Variants(&'a [Variant]),
}

/// Every combination of the ranges, the grid and at most one named variant.
pub(super) struct Space<'a> {
    dimensions: Vec<Dimension<'a>>,
    /// Keys with the cost of one unit.
    prices: Vec<(&'a str, f64)>,
}

impl<'a> Space<'a> {
    pub fn of(scenario: &'a Scenario) -> Result<Self, InputError> {
        let ranges = &scenario.goal.ranges;
        let has_range = |axis: &&Axis| ranges.iter().any(|range| range.typed.key.eq_ignore_ascii_case(&axis.key));
        let lists =
            scenario.grid.iter().filter(|axis| !has_range(axis) && !axis.values.is_empty()).map(Dimension::List);
        let named = (!scenario.variants.is_empty()).then_some(Dimension::Variants(&scenario.variants));
        let dimensions: Vec<_> = ranges.iter().map(Dimension::Range).chain(lists).chain(named).collect();
        if dimensions.is_empty() {
            let remedy = "add --range KEY=LOW..HIGH or --vary KEY=A,B,C, or [tune.range] to the scenario";
            return Err(InputError::new("there is nothing to search", remedy));
        }
        let mut space = Self { dimensions, prices: Vec::new() };
        for Setting { key, value, place } in &scenario.goal.prices {
            let Some(key) = space.key(key) else {
                let remedy = did_you_mean(key, space.keys(), "give a price only to a key that has a range");
                return Err(place.blame(InputError::new(format!("{} is not searched", quoted(key)), remedy)));
            };
            space.prices.retain(|(earlier, _)| *earlier != key);
            space.prices.push((key, values::decimal(value).map_err(|error| place.blame(error))?));
        }
        Ok(space)
    }

    /// The keys that are searched.
    pub fn keys(&self) -> impl Iterator<Item = &'a str> + '_ {
        self.dimensions.iter().filter_map(|dimension| match dimension {
            Dimension::Range(range) => Some(range.typed.key.as_str()),
            Dimension::List(axis) => Some(axis.key.as_str()),
            Dimension::Variants(_) => None,
        })
    }

    /// The searched key that is spelt so, in any case.
    pub fn key(&self, typed: &str) -> Option<&'a str> {
        self.keys().find(|key| key.eq_ignore_ascii_case(typed))
    }

    /// Whether any candidate has a cost.
    pub fn has_costs(&self) -> bool {
        let is_priced = |dimension: &Dimension<'_>| matches!(dimension, Dimension::Variants(variants) if variants.iter().any(|variant| variant.cost.is_some()));
        !self.prices.is_empty() || self.dimensions.iter().any(is_priced)
    }

    /// The number of values along each dimension.
    pub fn sizes(&self) -> Vec<u64> {
        let sizes = self.dimensions.iter().map(|dimension| match dimension {
            Dimension::Range(range) => range.count(),
            Dimension::List(axis) => axis.values.len() as u64,
            Dimension::Variants(variants) => variants.len() as u64 + 1,
        });
        sizes.collect()
    }

    /// The candidate at a point, with its cost.
    pub fn variant(&self, point: &[u64]) -> Variant {
        let (mut variant, mut settings) = (Variant::default(), Vec::new());
        for (dimension, &at) in self.dimensions.iter().zip(point) {
            match dimension {
                Dimension::Range(range) => settings.push(Setting { value: range.value(at), ..range.typed.clone() }),
                Dimension::List(axis) => settings.push(axis.at(axis.values[at as usize].clone())),
                Dimension::Variants(variants) if at > 0 => variant = variants[at as usize - 1].clone(),
                Dimension::Variants(_) => {}
            }
        }
        if let Some(name) = variant.name.as_mut().filter(|_| !settings.is_empty()) {
            *name = format!("{name}, {}", Variant::of(settings.clone()).label());
        }
        variant.settings.extend(settings);
        let priced = self.prices.iter().filter_map(|(key, price)| Some(price * number_of(&variant.pairs(), key)?));
        let cost = variant.cost.unwrap_or(0.0) + priced.sum::<f64>();
        Variant { cost: self.has_costs().then_some(cost), ..variant }
    }
}
