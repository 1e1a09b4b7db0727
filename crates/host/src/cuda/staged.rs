//! Copies between pageable host memory and a GPU.

use super::stream::Stream;
use crate::copy::through_temporary;
use crate::view::Side;
use crate::{Options, Place, Result};

pub(super) fn copy(dst: Side, src: Side, stream: &Stream, options: &Options) -> Result<()> {
    through_temporary(dst, src, Place::Pinned(stream), options)
}
