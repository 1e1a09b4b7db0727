//! A batch that is checked and planned once.

use super::{Batch, conflict};
use crate::error::make_room;
use crate::problem::{Job, Kind};
use crate::{Options, Result};

/// A planned [`Batch`]. It borrows nothing, and a CUDA graph can capture its runs.
///
/// A run is given a batch again, as proof of access. If that has the same pairs
/// at the same addresses, the run only launches. Any other batch runs unplanned.
///
/// ```
/// use restride::{Array, Batch, BatchPlan, Place};
///
/// let (src, mut dst) = (Array::from_vec(vec![1, 2], &[2])?, Array::zeros(&[2], Place::Host)?);
/// let mut batch = Batch::new();
/// batch.push(dst.view_mut(), &src.view().flip(0)?)?;
/// let plan = BatchPlan::new(&batch)?;
/// plan.run(&mut batch)?;
/// assert_eq!(dst.view().as_slice()?, [2, 1]);
/// # Ok::<(), restride::Error>(())
/// ```
pub struct BatchPlan {
    jobs: Vec<Job>,
    regions: Vec<(Job, usize)>,
    kinds: Vec<Kind>,
    #[cfg(feature = "cuda")]
    launches: Option<super::gpu::Launches>,
}

impl BatchPlan {
    /// Checks and plans `batch`, and copies nothing.
    pub fn new(batch: &Batch) -> Result<Self> {
        conflict::check(batch)?;
        let (mut jobs, mut kinds) = (Vec::new(), Vec::new());
        make_room(&mut jobs, batch.jobs.len())?;
        make_room(&mut kinds, batch.kinds.len())?;
        jobs.extend_from_slice(&batch.jobs);
        for kind in &batch.kinds {
            let copy = kind.copy.to_copy().try_to_key()?;
            kinds.push(Kind { copy, ..*kind });
        }
        Ok(Self {
            jobs,
            regions: batch.regions.clone(),
            kinds,
            #[cfg(feature = "cuda")]
            launches: super::gpu::prepare(batch)?,
        })
    }

    /// Does what `batch.run()` does.
    pub fn run(&self, batch: &mut Batch) -> Result<()> {
        self.run_with(batch, Options::new())
    }

    /// [`BatchPlan::run`] with [`Options`], or on a given `&Stream`.
    pub fn run_with<'o>(&self, batch: &mut Batch, options: impl Into<Options<'o>>) -> Result<()> {
        // SAFETY: the batch is borrowed mutably.
        unsafe { self.run_shared(batch, &options.into()) }
    }

    /// # Safety
    /// No other run of the batch may race with this one.
    pub(crate) unsafe fn run_shared(&self, batch: &Batch, options: &Options) -> Result<()> {
        if self.jobs != batch.jobs || self.regions != batch.regions || self.kinds != batch.kinds {
            return batch.run_once(options);
        }
        batch.run_around(options, |options| {
            #[cfg(feature = "cuda")]
            if let Some(launches) = &self.launches {
                return launches.run(batch, options);
            }
            batch.run_singly(batch.jobs.iter(), options)
        })
    }
}

impl std::fmt::Debug for BatchPlan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "BatchPlan({} copies of {} kinds)",
            self.jobs.len(),
            self.kinds.len()
        )
    }
}
