//! The laws of tiles and schedules.

use super::*;
use crate::cpu::kernel::loops::{Offsets, list};
use crate::problem::tests::{random_copy, sorted};

#[test]
fn tiles_cover_every_unit_and_nothing_else() {
    for seed in 0..300 {
        let copy = random_copy(seed, 20_000);
        let mut tile = Tile::new(&copy, 256, 2048, [LONG_RUN; 2]);
        tile.even_out();
        let (units, mut covered) = (
            list(Vec::from_iter(tile.axes()).into_iter()).unwrap(),
            Vec::new(),
        );
        for [dst, src] in Offsets::new(&tile.loops) {
            covered.extend(units.iter().map(|[to, from]| [dst + to, src + from]));
        }
        covered = sorted(covered);
        covered.dedup();
        assert_eq!(covered, list(copy.axes.iter().copied()).unwrap(), "{copy}");
    }
}

#[test]
fn prefetches_name_every_line_of_a_tile() {
    for seed in 0..300 {
        let tile = Tile::new(&random_copy(seed, 20_000), 256, 2048, [LONG_RUN; 2]);
        let units = list(Vec::from_iter(tile.axes()).into_iter()).unwrap();
        for side in [DST, SRC] {
            let line = |offset: isize| offset.div_euclid(CACHE_LINE as isize);
            let named = sorted(tile.lines(side).unwrap().into_iter().map(line).collect());
            assert!((units.iter()).all(|unit| named.binary_search(&line(unit[side])).is_ok()));
        }
    }
}

#[test]
fn a_pipeline_ends_in_the_destination_and_its_buffers_stay_small() {
    for seed in 0..300 {
        let copy = random_copy(seed, 1 << (10 + seed % 21));
        for isa in Isa::all() {
            let schedule =
                Schedule::new(&copy, isa, Stores::for_bytes(copy.bytes()), usize::MAX).unwrap();
            let Pipeline { stages, held } = &schedule.pipeline;
            assert!(stages.len() <= 3 && stages[stages.len() - 1].1 == Buffer::Destination);
            assert!(stages.len() == 1 || *held < 512 << 10, "{held} for {copy}");
        }
    }
}
