//! Runs an operation by a method that the caller picks.

use std::fmt;

use super::{Kernel, MapMethod};
use crate::copy::Destination;
use crate::copy::operation::{Checked, Lowered, gpu};
use crate::gpu::plan::{GpuSize, Launch};
use crate::{Operation, Options, Result};

/// An operation with its GPU launch worked out.
#[derive(Clone, Debug, PartialEq)]
pub struct MapTrial {
    launch: Launch,
    demand: String,
}

impl MapTrial {
    /// Plans by a method, or as `apply` would.
    /// `None` means that the method cannot do it, or that it needs no map.
    pub fn new(
        dst: &impl Destination,
        operation: Operation,
        method: Option<MapMethod>,
    ) -> Result<Option<Self>> {
        let (operands, mut demand) = (operation.to(dst.operand()), String::new());
        let Lowered::Map(map, shifts) = operands.lower()? else {
            return Ok(None);
        };
        let setting = gpu::placed(&operands, shifts).setting(GpuSize::FITTED);
        let launch = match method {
            Some(method) => Launch::of_map_by(&map, setting, method, Some(&mut demand)),
            None => Launch::of_map(&map, setting, false),
        };
        Ok(launch.map(|launch| Self { launch, demand }))
    }

    /// The kernel, the grid and the parameters, which tell trials apart.
    pub fn key(&self) -> (Kernel, [u32; 3], Vec<u64>) {
        self.launch.key()
    }

    /// The nanoseconds that the cost model expects.
    pub fn estimate(&self) -> f32 {
        self.launch.estimate()
    }

    /// The terms of the cost model, if a method was given.
    pub fn demand(&self) -> &str {
        &self.demand
    }

    /// Runs it on a GPU.
    ///
    /// # Safety
    /// The operands must have the types and the layouts that it was planned for.
    pub unsafe fn run(&self, dst: &mut impl Destination, operation: Operation) -> Result<()> {
        let (operands, options) = (operation.to(dst.operand()), &Options::new());
        let Lowered::Map(map, shifts) = operands.lower()? else {
            unreachable!("the trial is for a map");
        };
        // It runs as it was planned, whatever the size of the GPU.
        let mut launch = self.launch.clone();
        launch.setting.gpu = operands.stream(options)?.gpu().size;
        gpu::run(
            &operands,
            &map,
            shifts,
            Some(&launch),
            options,
            &mut Checked::default(),
        )
    }
}

impl fmt::Display for MapTrial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.launch.fmt(f)
    }
}
