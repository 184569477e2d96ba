use std::io::Read;
use std::sync::Mutex;

static TABLE: Mutex<u32> = Mutex::new(0);

#[inline(never)]
fn update_table() {
    *TABLE.lock().unwrap() += 1;
}

fn main() {
    let _held = TABLE.lock().unwrap();
    std::thread::Builder::new().name("waiter".into()).spawn(update_table).unwrap();
    println!("ready");
    let _ = std::io::stdin().read(&mut [0]);
    std::process::exit(0);
}
