//! A batch that is checked and planned once.

use super::{Batch, Job, Kind, conflict};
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
    kinds: Vec<Kind>,
    #[cfg(feature = "cuda")]
    launches: Option<super::gpu::Launches>,
}

impl BatchPlan {
    /// Checks and plans `batch`, and copies nothing.
    pub fn new(batch: &Batch) -> Result<Self> {
        conflict::check(batch)?;
        Ok(Self {
            jobs: batch.jobs.clone(),
            kinds: batch.kinds.clone(),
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
        unsafe { self.run_unchecked(batch, options) }
    }

    /// [`BatchPlan::run_with`], for callers that share mutable arrays as Python does.
    ///
    /// # Safety
    /// No other run of the batch may race with this one.
    pub unsafe fn run_unchecked<'o>(
        &self,
        batch: &Batch,
        options: impl Into<Options<'o>>,
    ) -> Result<()> {
        if self.jobs != batch.jobs || self.kinds != batch.kinds {
            return batch.run_once(&options.into());
        }
        #[cfg(feature = "cuda")]
        if let Some(launches) = &self.launches {
            return launches.run(batch, &options.into());
        }
        batch.run_singly(batch.jobs.iter(), &options.into())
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
