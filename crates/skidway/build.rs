//! Exports LuaJIT's API from the binary, where the C modules that scripts load expect to find it.

fn main() {
    let flag = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => "-export_dynamic",
        _ => "--export-dynamic-symbol=lua*",
    };
    println!("cargo::rustc-link-arg-bins=-Wl,{flag}");
    println!("cargo::rerun-if-changed=build.rs");
}
