//! The one list of copy kernels, from which entry points, the simulator's
//! dispatch and the embedded modules are all generated.

/// Calls `$then!` with `(entry, family, word bytes, store bytes)` per kernel.
#[doc(hidden)]
#[macro_export]
macro_rules! for_each_kernel {
    ($then:ident) => {
        $then! {
            (direct_1, Direct, 1, 1)
            (direct_2, Direct, 2, 2)
            (direct_4, Direct, 4, 4)
            (direct_8, Direct, 8, 8)
            (direct_16, Direct, 16, 16)
            (deep_1, Deep, 1, 1)
            (deep_2, Deep, 2, 2)
            (deep_4, Deep, 4, 4)
            (deep_8, Deep, 8, 8)
            (deep_16, Deep, 16, 16)
            (tile_1_1, Tile, 1, 1)
            (tile_1_8, Tile, 1, 8)
            (tile_1_16, Tile, 1, 16)
            (tile_2_2, Tile, 2, 2)
            (tile_2_16, Tile, 2, 16)
            (tile_4_4, Tile, 4, 4)
            (tile_4_16, Tile, 4, 16)
            (tile_8_8, Tile, 8, 8)
            (tile_8_16, Tile, 8, 16)
            (tile_16_16, Tile, 16, 16)
        }
    };
}

/// Which body a kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// Each thread moves words straight from source to destination.
    Direct,
    /// The direct body with room for any rank, at the price of a large parameter.
    Deep,
    /// Each block moves a tile through shared memory.
    Tile,
}

/// One compiled kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The name of its entry point and of its module.
    pub name: &'static str,
    /// The body that it runs.
    pub family: Family,
    /// The bytes that move as a unit.
    pub word: usize,
    /// The bytes in its widest store.
    pub store: usize,
}

macro_rules! list {
    ($(($name:ident, $family:ident, $word:literal, $store:literal))*) => {
        /// Every copy kernel.
        pub const KERNELS: &[Kernel] = &[$(Kernel {
            name: stringify!($name),
            family: Family::$family,
            word: $word,
            store: $store,
        }),*];
    };
}
for_each_kernel!(list);
