//! An operation that is worked out once and run many times.

use std::fmt;

use super::lower::Lowered;
use super::{Checked, Operation};
use crate::problem::Map;
use crate::view::as_one_call;
use crate::{Destination, Error, Options, Result};

/// A planned [`Operation`]. Printing it shows what was chosen and why.
///
/// It holds no memory, and runs on any views with the same types, shapes and strides. Scales,
/// offsets and indices are read at each run.
///
/// ```
/// use restride::{Array, Operation, OperationPlan, Place};
///
/// let (src, mut dst) = (Array::from_vec(vec![1u8, 2], &[2])?, Array::<f32>::zeros(&[2], Place::Host)?);
/// let plan = OperationPlan::new(&dst, Operation::rescale(&src, 1.0, 0.0))?;
/// plan.run(&mut dst, Operation::rescale(&src, 0.5, 1.0))?;
/// assert_eq!(dst.view().as_slice()?, [1.5, 2.0]);
/// # Ok::<(), restride::Error>(())
/// ```
#[derive(Clone)]
pub struct OperationPlan {
    /// `None` if it is empty, or a plain copy.
    map: Option<Map>,
    #[cfg(feature = "cuda")]
    launch: Option<std::sync::Arc<crate::gpu::plan::Launch>>,
}

impl OperationPlan {
    /// Plans `dst.apply(operation)`, and writes nothing.
    pub fn new(dst: &impl Destination, operation: Operation) -> Result<Self> {
        let operands = operation.to(dst.operand());
        operands.validate()?;
        let mut plan = Self {
            map: None,
            #[cfg(feature = "cuda")]
            launch: None,
        };
        if let Lowered::Map(map, _shifts) = operands.lower()? {
            #[cfg(feature = "cuda")]
            if operands.needs_gpu() {
                let stream = &*operands.stream(&Options::new())?;
                let setting = super::gpu::placed(&operands, _shifts).setting(stream.gpu().size);
                let is_direct = !super::gpu::lies_apart(&operands, &map, stream)?;
                plan.launch = is_direct
                    .then(|| crate::gpu::run::find_map(&map, setting, false))
                    .flatten();
            }
            plan.map = Some(map);
        }
        Ok(plan)
    }

    /// Does what `dst.apply(operation)` does.
    pub fn run(&self, dst: &mut impl Destination, operation: Operation) -> Result<()> {
        self.run_with(dst, operation, Options::new())
    }

    /// [`OperationPlan::run`] with [`Options`], or on a given `&Stream`.
    pub fn run_with<'o>(
        &self,
        dst: &mut impl Destination,
        operation: Operation,
        options: impl Into<Options<'o>>,
    ) -> Result<()> {
        let (operands, options) = (operation.to(dst.operand()), &options.into());
        let describe =
            |map: Option<&Map>| map.map_or("a plain or empty copy".into(), Map::to_string);
        let mismatch = |found| Error::PlanMismatch {
            expected: describe(self.map.as_ref()),
            found: describe(found),
        };
        let (map, shifts) = match operands.lower()? {
            Lowered::Map(map, _) if Some(&map) != self.map.as_ref() => {
                return Err(mismatch(Some(&map)));
            }
            Lowered::Map(map, shifts) => (map, shifts),
            _ if self.map.is_some() => return Err(mismatch(None)),
            _ => return operands.run_alone(options),
        };
        as_one_call(operands.memories(), || {
            let checked = &mut Checked::default();
            #[cfg(feature = "cuda")]
            if operands.needs_gpu() {
                return super::gpu::run(
                    &operands,
                    &map,
                    shifts,
                    self.launch.as_deref(),
                    options,
                    checked,
                );
            }
            operands.run_map(&map, shifts, options, checked)
        })
    }
}

impl fmt::Display for OperationPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(map) = &self.map else {
            return f.write_str("a plain or empty copy");
        };
        writeln!(f, "map {map}")?;
        #[cfg(feature = "cuda")]
        if let Some(launch) = &self.launch {
            return launch.fmt(f);
        }
        f.write_str("on the CPU, or through buffers")
    }
}

impl fmt::Debug for OperationPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OperationPlan({self})")
    }
}
