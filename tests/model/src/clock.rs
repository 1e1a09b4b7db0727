//! Vector clocks, which say what work comes before what.

/// One piece of work: its queue, and its number there, from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tick {
    pub(crate) queue: usize,
    pub(crate) number: u64,
}

/// A point in time, as the number of pieces of each queue that come before it.
#[derive(Clone, Default)]
pub(crate) struct Clock(Vec<u64>);

impl Clock {
    pub(crate) fn follows(&self, tick: Tick) -> bool {
        self.0
            .get(tick.queue)
            .is_some_and(|&number| number >= tick.number)
    }

    pub(crate) fn add(&mut self, tick: Tick) {
        if self.0.len() <= tick.queue {
            self.0.resize(tick.queue + 1, 0);
        }
        self.0[tick.queue] = self.0[tick.queue].max(tick.number);
    }

    pub(crate) fn join(&mut self, other: &Self) {
        other.ticks().for_each(|tick| self.add(tick));
    }

    /// The last piece of each queue that comes before it.
    pub(crate) fn ticks(&self) -> impl Iterator<Item = Tick> {
        let ticks = self.0.iter().enumerate();
        ticks.filter_map(|(queue, &number)| (number > 0).then_some(Tick { queue, number }))
    }
}
