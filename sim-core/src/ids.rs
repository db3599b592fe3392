//! Typed positions in the lists of a site or a workload.

/// Defines an identifier that indexes slices and vectors directly.
macro_rules! id {
    ($(#[$doc:meta])* $visibility:vis $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(pub u32);

        impl $name {
            /// The identifier of the item at this position.
            #[inline]
            $visibility const fn at(index: usize) -> Self {
                Self(index as u32)
            }

            /// The item's position in its list.
            #[inline]
            $visibility const fn index(self) -> usize {
                self.0 as usize
            }
        }

        crate::ids::id!(@index $name, [T]);
        crate::ids::id!(@index $name, Vec<T>);
    };
    (@index $name:ident, $list:ty) => {
        impl<T> std::ops::Index<$name> for $list {
            type Output = T;
            #[inline]
            fn index(&self, id: $name) -> &T {
                &self[id.index()]
            }
        }

        impl<T> std::ops::IndexMut<$name> for $list {
            #[inline]
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.index()]
            }
        }
    };
}
pub(crate) use id;

id!(
    /// A position in [`Site::nodes`](crate::Site::nodes).
    pub NodeId
);
id!(
    /// A position in [`Site::partitions`](crate::Site::partitions).
    pub PartitionId
);
id!(
    /// A position in [`Accounting::qos`](crate::site::Accounting::qos).
    pub QosId
);
id!(
    /// A position in [`Accounting::associations`](crate::site::Accounting::associations).
    pub AssocId
);
id!(
    /// A position in [`Workload::jobs`](crate::Workload::jobs). Users count jobs from 1, this from 0.
    pub JobId
);
id!(
    /// A position in [`Workload::users`](crate::Workload::users).
    pub UserId
);
id!(
    /// A position in [`Workload::options`](crate::Workload::options).
    pub OptionsId
);
