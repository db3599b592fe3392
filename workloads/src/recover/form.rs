//! Ways to write a request for at least one node that leave the same record, yet are placed differently.

/// One such way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// `-N 1` with CPUs and `--gres` for that node.
    OneNode,
    /// `-c` and `--gres` without a count of nodes. It gets one, but by Slurm's search for several.
    OneTask,
    /// `-N 1` with `-n` or `--gpus`.
    TotalsOnOneNode,
    /// `-n` or `--gpus` alone, which may spread over several nodes.
    Totals,
}

impl Form {
    /// Those that come first are taken where nothing speaks for another.
    pub const ALL: [Self; 4] = [Self::OneNode, Self::OneTask, Self::TotalsOnOneNode, Self::Totals];

    pub fn names_one_node(self) -> bool {
        matches!(self, Self::OneNode | Self::TotalsOnOneNode)
    }

    pub fn counts_totals(self) -> bool {
        matches!(self, Self::TotalsOnOneNode | Self::Totals)
    }
}

/// A set of forms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Forms(u8);

impl Forms {
    pub fn such_that(test: impl Fn(Form) -> bool) -> Self {
        Form::ALL.into_iter().filter(|&form| test(form)).collect()
    }

    pub fn has(self, form: Form) -> bool {
        self.0 & 1 << form as u8 != 0
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Those that are also among `others`, unless none is.
    pub fn preferring(self, others: Self) -> Self {
        Some(Self(self.0 & others.0)).filter(|both| !both.is_empty()).unwrap_or(self)
    }

    pub fn iter(self) -> impl Iterator<Item = Form> + Clone {
        Form::ALL.into_iter().filter(move |&form| self.has(form))
    }
}

impl FromIterator<Form> for Forms {
    fn from_iter<I: IntoIterator<Item = Form>>(forms: I) -> Self {
        Self(forms.into_iter().fold(0, |bits, form| bits | 1 << form as u8))
    }
}
