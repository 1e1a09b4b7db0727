//! Random programs against running them in order. `RESTRIDE_CASES` sets how many.

use restride_tests::{driver, programs};

#[test]
fn random_programs_give_what_running_them_in_order_gives() {
    programs::check(driver::cases(300, 300));
}
