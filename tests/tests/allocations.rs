//! Tiny copies stay off the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use restride::{Array, Place, Plan};

struct Counting;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        // SAFETY: the caller's duty.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's duty.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_tiny_permute_allocates_nothing() {
    let src = Array::from_vec((0..64u32).collect(), &[4, 4, 4]).unwrap();
    let mut dst = Array::zeros(&[4, 4, 4], Place::Host).unwrap();
    let turned = || src.view().permute(&[2, 0, 1]).unwrap();
    let plan = Plan::new(&dst, &turned()).unwrap();
    let before = COUNT.get();
    dst.copy_from(&turned()).unwrap();
    plan.run(&mut dst, &turned()).unwrap();
    assert!(before > 0 && COUNT.get() == before);
    assert_eq!(dst.view().get(&[1, 0, 2]), Ok(9));
}
