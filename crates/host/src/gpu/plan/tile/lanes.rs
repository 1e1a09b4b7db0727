//! Deals a tile's stores out to lanes, with few idle lanes and bank conflicts.

use num_integer::gcd;
use restride_kernels::copy::params::{Lanes, Swizzle, TileParams};

const WARP: usize = 32;
const BANKS: usize = 32;

/// Rows of `pieces` pieces, to be shared by `threads` threads.
#[derive(Clone, Copy)]
pub(super) struct RowWork {
    pub(super) rows: u32,
    pub(super) pieces: u32,
    pub(super) threads: u32,
    /// The pieces in a sector, which must go to adjacent lanes of one warp.
    pub(super) together: u32,
    /// A thread reloads its table entries unless it steps by a multiple of this.
    pub(super) period: u32,
}

impl RowWork {
    /// The best deal with `width` adjacent lanes on a row, and the steps that
    /// its busiest thread takes.
    pub(super) fn deal(self, width: u32) -> (Lanes, f32) {
        let most = self.pieces.div_ceil(width);
        let in_phase = self.period / gcd(self.period, width);
        let steps = |groups: u32| {
            let rounds = (width * self.rows * groups).div_ceil(self.threads);
            let each = self.pieces.div_ceil(width * groups);
            let reloads = if (width * groups).is_multiple_of(self.period) {
                0
            } else {
                each - 1
            };
            rounds as f32 * (0.3 + each as f32 + 0.4 * reloads as f32)
        };
        // Groups that fill one or two rounds of threads, with or without reloads.
        let fills =
            [1, 2].map(|rounds| (rounds * self.threads / (width * self.rows)).clamp(1, most));
        let options = fills
            .into_iter()
            .flat_map(|groups| [groups, (groups / in_phase).max(1) * in_phase]);
        let options = options.map(|groups| (groups.min(most), steps(groups.min(most))));
        let (groups, steps) = options
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap_or((1, 0.0));
        (Lanes::new(width, self.rows, groups), steps)
    }
}

/// Sets the store lanes and the swizzle, and returns the bank conflicts that remain.
pub(super) fn choose(params: &mut TileParams, work: RowWork, word: usize, store: usize) -> f32 {
    let count = (store / word) as u32;
    let line = (128 / store as u32).min(WARP as u32);
    let pieces = work.pieces.next_multiple_of(work.together);
    let widths = [pieces, WARP as u32, 16, 8, 4, work.together, work.period];
    let widths =
        widths.map(|width| (width / gcd(width, work.together) * work.together).min(pieces));
    let mut best = (f32::MAX, 0.0);
    for (at, &width) in widths.iter().enumerate() {
        if width > work.threads || widths[..at].contains(&width) {
            continue;
        }
        let (lanes, steps) = work.deal(width);
        // A step's instructions and its shared reads overlap, so the slower sets its pace.
        let scattered = if width < line.min(work.pieces) {
            line as f32 / width as f32
        } else {
            1.0
        };
        let time = |swizzle: Swizzle, conflicts: f32| {
            let issue = 5.0 + count as f32 * if swizzle == Swizzle::NONE { 1.0 } else { 1.6 };
            let reads = 4.0 * scattered + count as f32 * conflicts * (word as f32 / 4.0).max(1.0);
            steps * (issue.max(reads) + 0.3 * issue.min(reads) + 4.0 * (scattered - 1.0))
        };
        if time(Swizzle::NONE, 1.0) >= best.0 {
            continue;
        }
        let gathers = [0, count - 1].map(|place| first_gather(params, &lanes, word, count, place));
        for swizzle in [Swizzle::NONE]
            .into_iter()
            .chain((7..14).map(Swizzle::by_bit))
        {
            if time(swizzle, 1.0) >= best.0 {
                break;
            }
            let conflicts = gathers
                .iter()
                .map(|offsets| conflicts(offsets, swizzle, word))
                .sum::<f32>()
                / 2.0;
            if time(swizzle, conflicts) < best.0 {
                best = (time(swizzle, conflicts), conflicts);
                (params.store, params.swizzle) = (lanes, swizzle);
            }
        }
    }
    best.1
}

/// The shared offsets from which the first warp reads word `place` of its first stores.
fn first_gather(
    params: &TileParams,
    lanes: &Lanes,
    word: usize,
    count: u32,
    place: u32,
) -> [u32; WARP] {
    std::array::from_fn(|lane| {
        let (row, piece) = lanes.place((lane as u32).min(lanes.items - 1));
        let [dst, row_shared] = params.dst_rows.offsets(row);
        let skew = ((dst as u32).wrapping_neg() & (params.seam_mask | (count * word as u32 - 1)))
            / word as u32;
        let [_, shared] = params.positions.offsets(skew + piece * count + place);
        params.origin.wrapping_add((row_shared + shared) as u32)
    })
}

/// How many times longer than the best case a warp's read of `offsets` takes.
fn conflicts(offsets: &[u32; WARP], swizzle: Swizzle, word: usize) -> f32 {
    // Wide words are served to a part of the warp at a time.
    let cell = word.max(4) as u32;
    let together = BANKS * 4 / cell as usize;
    let mut passes = 0;
    for group in offsets.chunks(together) {
        // Lanes that share a cell are all but always the bank's last two.
        let mut last = [u32::MAX; BANKS];
        let mut counts = [0u8; BANKS];
        for &offset in group {
            let cell = swizzle.apply(offset) >> cell.ilog2();
            let bank = cell as usize & (together - 1);
            counts[bank] += u8::from(last[bank] != cell);
            last[bank] = cell;
        }
        passes += usize::from(counts.into_iter().max().unwrap_or(0));
    }
    (passes * together) as f32 / WARP as f32
}
