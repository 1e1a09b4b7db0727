//! Plans for the matrix kernel.
//!
//! A [`Recipe`] splits the axes into positions and rows ([`Split`]) and gives a [`Shape`] of
//! tile, which [`demand`] prices. [`search`] looks for the cheapest.

pub(crate) mod columns;
mod demand;
mod map;
mod search;

use restride_kernels::copy::Kernel;
pub use restride_kernels::copy::params::Stores;
use restride_kernels::copy::params::{
    CHUNK, Divisor, Features, Loaders, MatrixParams, NARROW_CELL, POSITION_RANK, ROW_ENTRY,
    Storers, Walk,
};
use smallvec::SmallVec;

pub(super) use demand::least;
pub(super) use map::Mapping;
pub(super) use search::choose;

use super::cost::Log;
use super::words::{L2_LINE, MOST_SHARED, SECTOR, power_dividing};
use super::{Launch, Summary, Words, boxed};
use crate::problem::{Axis, AxisList, DST, Run, SRC};

/// The free choices that lead to a matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    /// How many of the destination's fastest axes make the positions.
    pub axes: usize,
    /// About the rows in a tile. It grows if rows are too short for the threads.
    pub height: usize,
    /// About the threads in a block.
    pub threads: usize,
    /// Whether its cells are narrow, rather than whole chunks.
    pub narrow: bool,
    /// Whether threads work out their own source addresses, which needs linear positions.
    pub linear: bool,
    /// Whether its tiles have the one shape that is a constant. That settles its height, its threads
    /// and its rounds, and needs tables and shared memory.
    pub square: bool,
    /// The cells that a thread loads at once.
    pub slots: usize,
    /// How often it does that.
    pub rounds: usize,
    /// How the cells are stored.
    pub stores: Stores,
    /// Whether seams between tiles move to sector boundaries.
    pub halo: bool,
    /// Whether neighbouring threads load along a row, rather than across rows.
    pub along: bool,
    /// Whether neighbouring blocks take neighbouring rows, rather than positions.
    pub rows_first: bool,
}

impl Recipe {
    fn cell(&self) -> usize {
        if self.narrow {
            NARROW_CELL
        } else {
            CHUNK as usize
        }
    }
}

/// A copy's axes as positions and rows.
struct Split<'a> {
    words: &'a Words,
    positions: &'a [Axis],
    /// In the source's order, with those that it repeats along first.
    rows: AxisList,
    /// The place of each of those among the words' axes.
    order: SmallVec<[u8; 16]>,
    /// The numbers of positions and of rows.
    counts: [usize; 2],
    /// Whether a row is one stretch of the destination.
    gapless: bool,
    /// The source bytes from each position to the next, if that is one figure.
    src_stride: Option<i32>,
    /// What divides the destination address of every row.
    dst_align: usize,
    /// How many rows lie together in the source.
    together: usize,
}

impl<'a> Split<'a> {
    fn new(words: &'a Words, axes: usize) -> Option<Self> {
        let (positions, rows) = words
            .axes
            .split_at_checked(axes)
            .filter(|_| axes <= POSITION_RANK)?;
        let mut order = SmallVec::from_iter((axes as u8..).take(rows.len()));
        // A long broadcast would crowd out the rows that share sectors.
        order.sort_by_key(|&at| match words.axes[usize::from(at)] {
            axis if axis.src() == 0 && axis.extent > 8 => L2_LINE,
            axis => axis.src().unsigned_abs(),
        });
        let rows = AxisList::from_iter(order.iter().map(|&at| words.axes[usize::from(at)]));
        let counts = [positions, &rows].map(|axes| axes.iter().map(|axis| axis.extent).product());
        let starts = rows.iter().fold(words.setting.phases[DST], |bits, axis| {
            bits | axis.dst() as usize
        });
        let mut run = Run::new(words.load, 2 * SECTOR);
        (positions
            .iter()
            .filter(|axis| axis.src().unsigned_abs() < SECTOR))
        .for_each(|axis| _ = run.join(axis.src().unsigned_abs(), axis.extent));
        let near = rows
            .iter()
            .take_while(|axis| run.join(axis.src().unsigned_abs(), axis.extent));
        counts
            .iter()
            .all(|&count| count < Divisor::LIMIT as usize)
            .then_some(())?;
        Some(Self {
            words,
            positions,
            counts,
            gapless: positions
                .first()
                .is_none_or(|first| first.dst() == words.word as isize)
                && positions
                    .windows(2)
                    .all(|pair| pair[0].runs_into(&pair[1], DST)),
            src_stride: (positions
                .windows(2)
                .all(|pair| pair[0].runs_into(&pair[1], SRC)))
            .then(|| positions.first()?.src().try_into().ok())
            .flatten(),
            dst_align: power_dividing(starts, L2_LINE),
            together: near.map(|axis| axis.extent).product(),
            rows,
            order,
        })
    }

    /// How a recipe loads, and the words in its cells. `None` if it cannot.
    fn loading(&self, recipe: &Recipe, is_aligned: bool) -> Option<(Features, usize)> {
        let (word, load) = (self.words.word, self.words.load);
        let packing = Some(recipe.cell() / word).filter(|&it| it > 0)?;
        if recipe.square {
            let suits = !recipe.linear && !recipe.narrow && recipe.stores != Stores::Cells;
            return suits.then_some((Features(Features::SQUARE), packing));
        }
        if !recipe.linear {
            return Some((Features(0), packing));
        }
        let (stride, features) = (self.src_stride?, Features(Features::LINEAR));
        if recipe.stores != Stores::Cells {
            return Some((features, packing));
        }
        let whole = CHUNK as usize / word.max(load);
        let is_whole = !recipe.narrow
            && is_aligned
            && stride.unsigned_abs() as usize == load
            && whole > 1
            && whole * word.min(load) >= NARROW_CELL;
        let packing = if is_whole { whole } else { packing };
        // A reversed cell's lowest byte is its last word's.
        let first = self.words.setting.phases[SRC] + usize::from(stride < 0) * load;
        let starts = self
            .rows
            .iter()
            .fold(first, |bits, axis| bits | axis.src() as usize);
        // Plain copies that are aligned have other kernels, so they do without one more.
        let is_ragged = self.words.map.is_none()
            || self.dst_align < packing * word
            || !self.counts[0].is_multiple_of(packing)
            || (is_whole && !starts.is_multiple_of(packing * load));
        let features = (features.with(Features::RAGGED, is_ragged))
            .with(Features::LOADS_CELLS, is_whole)
            .with(Features::REVERSED, is_whole && stride < 0);
        Some((features, packing))
    }

    /// The bytes to a multiple of which a ragged row's cells of this size move back.
    fn skew(&self, cell: usize) -> usize {
        /// A row of so many bytes has its warps meet at sector boundaries.
        const LONG: usize = 512;
        match self.counts[0] * self.words.word {
            _ if self.dst_align >= cell => 1,
            ..LONG => cell,
            _ => SECTOR,
        }
    }

    /// The walks over its positions and its rows, where `term` gives the axis at each place.
    fn walks<const P: usize, const R: usize>(
        &self,
        term: impl Fn(usize) -> (usize, [i64; 2]),
    ) -> Option<(Walk<2, P>, Walk<2, R>)> {
        let rows = self.order.iter().map(|&at| term(at.into()));
        Walk::new((0..self.positions.len()).map(&term)).zip(Walk::new(rows))
    }

    /// The most bytes between two of so many positions in a row, on either side.
    fn spread(&self, mut count: usize) -> usize {
        let mut spreads = [0usize; 2];
        for (at, axis) in self.positions.iter().enumerate() {
            let steps = (count - 1).min(axis.extent - 1);
            for side in [DST, SRC] {
                let pool = self
                    .words
                    .map
                    .as_ref()
                    .and_then(|map| map.pool_bytes(at, side));
                let reach = pool.unwrap_or(steps * axis.strides[side].unsigned_abs());
                spreads[side] = spreads[side].saturating_add(reach);
            }
            count = (count - 1).div_ceil(axis.extent) + 1;
        }
        spreads[DST].max(spreads[SRC])
    }
}

/// One tile, and how a block's threads share it.
#[derive(Clone, Copy, PartialEq)]
struct Shape {
    kernel: Kernel,
    stores: Stores,
    rows_first: bool,
    along: bool,
    /// The entries of its table of factors, by cell, word and group of rows.
    factors: [usize; 3],
    height: usize,
    lanes: usize,
    step: usize,
    reach: usize,
    cells: usize,
    /// As the parameters have them.
    skew_mask: usize,
    slack: usize,
    /// Along the positions and along the rows.
    tiles: [usize; 2],
    /// The threads that store a row.
    width: usize,
}

impl Shape {
    /// `None` if the kernel cannot do the recipe.
    fn new(split: &Split, recipe: &Recipe) -> Option<Self> {
        let ([positions, rows], word) = (split.counts, split.words.word);
        let kernel = match &split.words.map {
            Some(map) => map.kernel(split, recipe)?,
            None => {
                let (features, packing) = split.loading(recipe, true)?;
                Kernel::matrix(
                    word,
                    packing * word,
                    recipe.slots as u32,
                    recipe.stores,
                    features,
                )?
            }
        };
        let (packing, sector) = (kernel.store.bytes() as usize / word, SECTOR / word);
        let skew = match recipe.stores {
            Stores::Cells | Stores::Chunks if !split.gapless => return None,
            Stores::Cells => split.skew(packing * word),
            _ => 1,
        };
        if skew > 1 && !kernel.features.has(Features::RAGGED) {
            return None;
        }
        let slack = skew.saturating_sub(split.dst_align) / word;
        // The kernel has positions as `i32`, up to a block's cells past the last.
        let positions = Some(positions + slack).filter(|&it| !recipe.linear || it < 1 << 30)?;
        // A tile takes a few rows that lie together all at once, or evenly.
        let even = |height: usize| match split.together {
            together if together <= height + height / 2 => together * (height / together).max(1),
            together if together < 4 * height => together.div_ceil(together.div_ceil(height)),
            _ => height,
        };
        let slots = kernel.slots as usize;
        let (mut height, lanes, each) = if recipe.square {
            let Loaders { height, lanes, .. } = Loaders::SQUARE;
            (height.into(), lanes.into(), slots)
        } else {
            let height = even(recipe.height).min(rows).min(recipe.threads);
            (height, recipe.threads / height, slots * recipe.rounds)
        };
        let most = (lanes * each * packing).max(sector);
        let halo = sector
            * usize::from(
                recipe.halo && recipe.stores == Stores::Chunks && split.dst_align < SECTOR,
            );
        let spare = if recipe.square { 0 } else { most / 4 };
        let (across, step, reach) = match positions <= most + spare {
            true => (1, positions, positions),
            false => {
                let most = Some((most - halo) / sector * sector).filter(|&most| most > 0)?;
                let even = (positions - halo).div_ceil((positions - halo).div_ceil(most));
                // Whole lines are worth a short last tile.
                let grain = if most.is_multiple_of(4 * sector) {
                    4 * sector
                } else {
                    sector
                };
                let step = even.next_multiple_of(grain);
                ((positions - halo).div_ceil(step), step, step + halo)
            }
        };
        let chunk = CHUNK as usize / word;
        let cells = match recipe.stores {
            _ if recipe.square => lanes * slots,
            Stores::Chunks => reach.next_multiple_of(chunk) / packing,
            _ => reach.div_ceil(packing),
        };
        let lanes = cells.div_ceil(each);
        while !recipe.square && 2 * height * lanes <= recipe.threads && height < rows {
            height = (2 * height).min(rows);
        }
        let pieces = match recipe.stores {
            Stores::Words if recipe.square => Storers::SQUARE.width as usize,
            Stores::Words => reach,
            _ if halo > 0 && across > 1 => step / chunk,
            _ => (reach * word + SECTOR.saturating_sub(split.dst_align)).div_ceil(SECTOR) * 2,
        };
        let shape = Self {
            kernel,
            stores: recipe.stores,
            rows_first: recipe.rows_first,
            along: recipe.along && height > 1 && !recipe.square,
            factors: split.factor_counts(kernel, cells, height),
            height,
            lanes,
            step,
            reach,
            cells,
            skew_mask: skew - 1,
            slack,
            tiles: [across, rows.div_ceil(height)],
            width: pieces.div_ceil(pieces.div_ceil(height * lanes)),
        };
        let fits = reach <= cells * packing
            && shape.threads() <= 1024
            && shape.shared_bytes() <= MOST_SHARED;
        (fits && shape.blocks() < Divisor::LIMIT as usize && split.spread(reach) < 1 << 31)
            .then_some(shape)
    }

    fn threads(&self) -> usize {
        self.height * self.lanes
    }

    fn blocks(&self) -> usize {
        self.tiles[0] * self.tiles[1]
    }

    /// The words in a cell.
    fn packing(&self) -> usize {
        (self.kernel.store.bytes() / self.kernel.word.bytes()) as usize
    }

    fn loads_in_cell(&self) -> usize {
        if self.kernel.features.has(Features::LOADS_CELLS) {
            1
        } else {
            self.packing()
        }
    }

    fn is_linear(&self) -> bool {
        self.kernel.features.has(Features::LINEAR)
    }

    /// The positions and the rows that its tables list.
    fn entries(&self) -> [usize; 2] {
        match (self.is_linear(), self.stores) {
            (true, Stores::Cells) => [0; 2],
            (true, Stores::Chunks) => [0, self.height],
            _ => [self.cells * self.packing(), self.height],
        }
    }

    /// Its shared bytes, with the table of factors after all else.
    fn shared_bytes(&self) -> usize {
        let entry = 2 * self.kernel.features.conversion().factor().bytes() as usize;
        self.tables()[3] + entry * self.factors.iter().product::<usize>()
    }

    /// Rows an odd number of accesses apart lie in different banks.
    fn pitch(&self) -> usize {
        let cell = self.kernel.store.bytes() as usize;
        let access = if self.stores == Stores::Chunks {
            CHUNK as usize
        } else {
            cell
        };
        ((self.cells * cell / access) | 1) * access
    }

    /// The shared offsets of the two tables of positions and of the cells, and their end.
    fn tables(&self) -> [usize; 4] {
        let table = (4 * self.entries()[0]).next_multiple_of(CHUNK as usize);
        let src = self.entries()[1] * ROW_ENTRY as usize;
        let cells = src + table * if self.stores == Stores::Words { 2 } else { 1 };
        let held = usize::from(self.stores != Stores::Cells) * self.height * self.pitch();
        [
            src,
            src + table,
            cells,
            cells + held.next_multiple_of(CHUNK as usize),
        ]
    }
}

impl Shape {
    /// `term` gives the walks' term for the axis at each place.
    fn params(
        &self,
        split: &Split,
        term: impl Fn(usize) -> (usize, [i64; 2]),
    ) -> Option<MatrixParams> {
        let [src_table, dst_table, cells, _] = self.tables().map(|offset| offset as u16);
        let tiles = self.tiles[usize::from(self.rows_first)] as u32;
        let ((positions, rows), span) = (split.walks(term)?, &split.words.src_span);
        Some(MatrixParams {
            by_tiles: Divisor::new(tiles),
            tiles,
            rows_first: self.rows_first.into(),
            loaders: Loaders::new(self.height, self.lanes, self.along),
            step: self.step as u32,
            reach: self.reach as u32,
            src_table,
            dst_table,
            cells: cells.into(),
            pitch: self.pitch() as u32,
            storers: Storers::new(self.width, self.threads()),
            length: positions.count(),
            far: (split.spread(split.counts[0]) >= 1 << 31).into(),
            src_stride: split.src_stride.filter(|_| self.is_linear()).unwrap_or(1),
            skew_mask: self.skew_mask as u16,
            slack: self.slack as u16,
            src_span: [span.start, span.end].map(|end| end as i64),
            positions,
            rows,
        })
    }

    fn launch(&self, split: &Split, params: &impl bytemuck::Pod, log: Log) -> Launch {
        Launch {
            kernel: self.kernel,
            blocks: self.blocks() as u32,
            threads: self.threads() as u32,
            shared_bytes: self.shared_bytes() as u32,
            params: boxed(params),
            setting: split.words.setting,
            summary: Summary::Matrix([self.height, self.reach], self.stores),
            cost: self.cost(split, &mut Vec::new(), log),
        }
    }
}

pub(super) fn plan_by(words: &Words, recipe: Recipe, log: Log) -> Option<Launch> {
    let split = Split::new(words, recipe.axes)?;
    let shape = Shape::new(&split, &recipe)?;
    Some(match &words.map {
        Some(map) => shape.launch(&split, &map.params(&split, &shape)?, log),
        None => shape.launch(
            &split,
            &shape.params(&split, |at| words.axes[at].term())?,
            log,
        ),
    })
}
