//! Random programs that allocate, copy, export, drop and capture, on several streams and threads.
//!
//! Each array comes with the values that it would hold if every step ran in order. On the
//! model, most programs also have one driver call fail. The step that meets it may fail and
//! leave its destination unknown, and nothing else may change, race or leak.

use std::time::Duration;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use restride::cuda::{Stream, device_count, set_staging_limit};
use restride::dlpack::Ready;
use restride::dlpack::dlpark::versioned::Dlpack;
use restride::{Array, Batch, BatchPlan, Error, Memory, Options, Order, Place, Result};

use crate::cuda::{Context, ForeignStream, Graph, stall_for, turn};
use crate::generate::Rng;
use crate::{call, driver};

const SIDE: usize = 6;

struct Slot {
    array: Array<u32>,
    /// `None` after a step that wrote it has failed.
    values: Option<Vec<u32>>,
}

impl Slot {
    fn transposed(&self) -> Option<Vec<u32>> {
        let values = self.values.as_ref()?;
        Some(
            (0..SIDE * SIDE)
                .map(|at| values[at % SIDE * SIDE + at / SIDE])
                .collect(),
        )
    }

    fn check(&self) -> Result<()> {
        let found = self.array.view().to_vec()?;
        assert!(
            self.values.as_ref().is_none_or(|values| *values == found),
            "{found:?}"
        );
        Ok(())
    }
}

/// One thread's part in a round of a program.
struct Actor<'a> {
    rng: Rng,
    own: Vec<Slot>,
    /// What every thread may read.
    shared: &'a [Slot],
    /// For each GPU: two of the library's, the legacy one, and each thread's default.
    streams: &'a [[Stream; 4]],
    alone: bool,
    fails: bool,
}

impl<'a> Actor<'a> {
    /// Lets an error pass if a driver call has been made to fail.
    #[track_caller]
    fn allow<T>(&self, result: Result<T>) -> Option<T> {
        let failed = self.fails && !restride_model::failure_is_due();
        result.inspect_err(|error| assert!(failed, "{error}")).ok()
    }

    /// A GPU that these arrays can be copied on.
    fn gpu(&mut self, slots: &[&Slot]) -> u32 {
        let devices = Vec::from_iter(slots.iter().filter_map(|slot| slot.array.memory().device()));
        let any = self.rng.random_range(0..self.streams.len() as u32);
        devices.choose(&mut self.rng).copied().unwrap_or(any)
    }

    /// Calls `step` with a stream of this GPU, which may be destroyed as soon as it returns.
    fn on_stream<R>(&mut self, gpu: u32, step: impl FnOnce(&mut Self, &Stream) -> R) -> R {
        let (streams, foreign) = (self.streams, self.rng.random_ratio(1, 4));
        let foreign = foreign.then(|| ForeignStream::new(gpu, self.rng.random()));
        let stream = foreign
            .as_deref()
            .unwrap_or(&streams[gpu as usize][self.rng.random_range(0..4)]);
        if self.rng.random_ratio(1, 6) {
            stall_for(stream, Duration::from_micros(300));
        }
        step(self, stream)
    }

    fn allocate(&mut self) {
        let (streams, gpu) = (self.streams, self.gpu(&[]));
        let stream = &streams[gpu as usize][self.rng.random_range(0..4)];
        let place = match self.rng.random_range(0..8) {
            0 => Place::Host,
            1 => Place::Pinned(stream),
            2 => Place::Managed(stream),
            _ => Place::Device(stream),
        };
        let values = Vec::from_iter((0..SIDE * SIDE).map(|_| self.rng.random::<u32>()));
        let host = Array::from_vec(values.clone(), &[SIDE, SIDE]).unwrap();
        let (array, values) = match self.rng.random_ratio(1, 4) {
            true => (
                Array::zeros(&[SIDE, SIDE], place),
                Some(vec![0; SIDE * SIDE]),
            ),
            false => (host.view().to_array(Order::C, place), Some(values)),
        };
        self.own
            .extend(self.allow(array).map(|array| Slot { array, values }));
    }

    /// Writes the transpose of `src`, by one of the ways to copy.
    fn transpose(&mut self, dst: &mut Slot, src: &Slot, options: Options) -> Result<()> {
        let (to, from) = (dst.array.view_mut(), src.array.view().transpose());
        let way = self.rng.random_range(0..5);
        if way > 1 {
            return { to }.copy_with(&from, options);
        }
        let mut batch = Batch::new();
        for (at, row) in (0..).zip(to.into_axis_iter(0)?) {
            batch.push(row, &from.index_axis(0, at)?)?;
        }
        match way {
            0 => batch.run_with(options),
            _ => BatchPlan::new(&batch)?.run_with(&mut batch, options),
        }
    }

    fn copy(&mut self, dst: &mut Slot, src: &Slot) {
        let gpu = self.gpu(&[dst, src]);
        let result = match self.rng.random() {
            true => self.transpose(dst, src, Options::new()),
            false => self.on_stream(gpu, |actor, stream| {
                actor.transpose(dst, src, stream.into())
            }),
        };
        dst.values = self.allow(result).and(src.transposed());
    }

    /// Gives the array to a consumer that overwrites it, and may give it back.
    fn export(&mut self, slot: Slot) {
        let Memory::Device(gpu) = slot.array.memory() else {
            return self.own.push(slot);
        };
        self.on_stream(gpu, |actor, stream| {
            let (address, byte) = (slot.array.as_ptr(), actor.rng.random::<u8>());
            let tensor: Result<Dlpack> = slot
                .array
                .into_dlpack(Ready::On(stream))
                .map_err(Error::from);
            let Some(tensor) = actor.allow(tensor) else {
                return;
            };
            let _context = Context::primary(gpu);
            call!(cuMemsetD8Async(
                address,
                byte,
                4 * SIDE * SIDE,
                stream.as_raw()
            ));
            if actor.rng.random() {
                // SAFETY: it is our own export, and ready on that stream.
                let array = unsafe { Array::from_dlpack(tensor, Ready::On(stream)) };
                let values = Some(vec![u32::from_ne_bytes([byte; 4]); SIDE * SIDE]);
                let array = actor
                    .allow(array.map_err(Error::from))
                    .map(|it| it.into_typed().unwrap());
                actor.own.extend(array.map(|array| Slot { array, values }));
            }
        });
    }

    /// Captures a copy, among calls that must not spoil the capture, and replays it.
    fn capture(&mut self, dst: &mut Slot, src: &Slot) {
        let (streams, gpu) = (self.streams, self.gpu(&[dst, src]));
        // Other threads may use neither a stream that captures nor, if it blocks, the legacy one.
        let foreign = ForeignStream::new(gpu, self.alone && self.rng.random());
        let stream = match self.alone && self.rng.random() {
            true => &streams[gpu as usize][0],
            false => &*foreign,
        };
        let mut result = Ok(());
        let graph = Graph::capture(stream, || {
            result = self.transpose(dst, src, stream.into());
            if let Some(other) = self.own.pop() {
                let read = other.check();
                if !matches!(read, Err(Error::Capturing(_))) {
                    self.allow(read);
                }
            }
            assert!(Array::<u8>::zeros(&[1], stream).is_err());
        });
        let cause = match &result {
            Err(Error::Pair(_, cause)) => Some(&**cause),
            result => result.as_ref().err(),
        };
        if matches!(cause, Some(Error::Capturing(_))) {
            return;
        }
        if graph.nodes > 0 && result.is_ok() {
            result = self.on_stream(gpu, |_, stream| {
                stream.scope(|scope| {
                    scope.read::<u32, 2>(&src.array)?;
                    scope.write::<u32, 2>(&mut dst.array)?;
                    // SAFETY: the scope has readied both arrays on this stream, and keeps them.
                    unsafe { graph.launch(stream) };
                    Ok(())
                })
            });
        }
        dst.values = self.allow(result).and(src.transposed());
    }

    fn step(&mut self) {
        self.own.shuffle(&mut self.rng);
        let kind = self.rng.random_range(0..14);
        let Some(mut dst) = self.own.pop_if(|_| kind > 2) else {
            return self.allocate();
        };
        let own = self
            .own
            .pop_if(|_| self.shared.is_empty() || self.rng.random());
        let src = own.as_ref().or(self.shared.choose(&mut self.rng));
        match (kind, src) {
            (3, _) => return self.own.extend(own),
            (4, _) => {
                self.own.extend(own);
                return self.export(dst);
            }
            (5, _) => _ = self.allow(dst.check()),
            (6, _) | (_, None) => {
                let value = self.rng.random();
                dst.values = self
                    .allow(dst.array.fill(value))
                    .map(|()| vec![value; SIDE * SIDE]);
            }
            (7, Some(src)) => self.capture(&mut dst, src),
            (_, Some(src)) => self.copy(&mut dst, src),
        }
        self.own.extend(own.into_iter().chain([dst]));
    }
}

fn run(seed: u64) {
    let rng = &mut Rng::seed_from_u64(seed);
    let streams = &Vec::from_iter((0..device_count().min(2)).map(|gpu| {
        // SAFETY: every context has a per-thread default stream.
        let per_thread = unsafe { Stream::from_raw(2 as _, gpu) };
        [
            Stream::new(gpu),
            Stream::new(gpu),
            Stream::legacy(gpu),
            per_thread,
        ]
        .map(Result::unwrap)
    }));
    let fails = driver::is_model() && rng.random_ratio(3, 4);
    restride_model::reseed(seed, fails.then(|| rng.random_range(0..1500)));
    let mut slots: Vec<Slot> = Vec::new();
    for _ in 0..5 {
        slots.shuffle(rng);
        let (shared, threads) = (
            slots.split_off(slots.len() * 2 / 3),
            rng.random_range(1..=3),
        );
        let actors = Vec::from_iter((1..=threads).rev().map(|left| Actor {
            rng: Rng::seed_from_u64(rng.random()),
            own: slots.split_off(slots.len() - slots.len() / left),
            shared: &shared,
            streams,
            alone: threads == 1,
            fails,
        }));
        std::thread::scope(|scope| {
            let act = |mut actor: Actor| {
                (0..10).for_each(|_| actor.step());
                actor.own
            };
            let threads = Vec::from_iter(actors.into_iter().map(|it| scope.spawn(move || act(it))));
            for thread in threads {
                slots.extend(
                    thread
                        .join()
                        .unwrap_or_else(|_| panic!("in program {seed}")),
                );
            }
        });
        slots.extend(shared);
    }
    restride_model::reseed(seed, None);
    slots.iter().for_each(|slot| slot.check().unwrap());
}

/// Runs so many programs, and panics on a wrong value, a spoilt capture, a fault or a leak.
pub fn check(count: u64) {
    let _turn = turn();
    // With one chunk, transfers must wait for each other.
    set_staging_limit(0);
    for seed in 0..count {
        run(seed);
        if driver::is_model() {
            assert_eq!(restride_model::take_fault(), None, "in program {seed}");
            restride::tuning::reclaim();
            // The library keeps the chunk with its event, a pinned byte and two streams for each GPU.
            let live = restride_model::live();
            assert!(
                live.allocations <= 2 && live.events <= 1 && live.streams <= 5,
                "{live:?} after program {seed}"
            );
        }
    }
}
