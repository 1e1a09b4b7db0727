//! Estimates the time of a tiled copy.

use std::fmt;

use restride_layout::launch::EDGES_AT_SEAMS;

use super::Recipe;
use super::rows::Rows;
use super::shape::Shape;
use crate::plan::gpu::Words;
use crate::plan::gpu::words::SECTOR;

/// Times, as multiples of that of a dense copy of as many bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cost {
    memory: f32,
    issue: f32,
}

impl Cost {
    pub(super) fn new(words: &Words, shape: &Shape, rows: &Rows, recipe: &Recipe) -> Self {
        let tiles: usize = shape.spans.iter().map(|span| span.tiles()).product();
        let payload = words.bytes as f32 / tiles as f32;
        let whole = (shape.volume() * words.word) as f32;
        let along = shape.spans[shape.along];
        let dst_run = whole / rows.dst_rows as f32;
        let slack = SECTOR.saturating_sub(rows.src_align) as f32;
        let read = rows.src_rows as f32 * (rows.src_run as f32 + 0.3 * slack + 12.0) / whole;
        let split = if rows.dst_align < SECTOR && recipe.seam < SECTOR {
            80.0
        } else {
            0.0
        };
        let ends = if rows.end_align < SECTOR {
            60.0 / along.tiles() as f32
        } else {
            0.0
        };
        let write = 1.0 + (20.0 + split + ends) / dst_run;
        let count = (recipe.store / words.word) as f32;
        let edges = match rows.edges {
            0 => 0.0,
            EDGES_AT_SEAMS => 1.0,
            _ => (2.0 / along.tiles() as f32).min(1.0),
        };
        let per_store = (20.0 + 6.0 * count) / recipe.store as f32;
        let per_row = 50.0 * count * edges + 60.0;
        let per_tile = 150.0 * recipe.threads as f32 + 80.0 * rows.src_rows as f32;
        let issue = per_store + per_row / dst_run + per_tile / payload + 1.5 * read;
        Self {
            memory: 0.5 * (read + write) + rows.shared_bytes as f32 * 1e-6,
            issue: issue / 16.0,
        }
    }

    pub(super) fn total(&self) -> f32 {
        (self.memory.powi(4) + self.issue.powi(4)).sqrt().sqrt()
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.2} of a dense copy's time (memory {:.2}, instructions {:.2})",
            self.total(),
            self.memory,
            self.issue
        )
    }
}
