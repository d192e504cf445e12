fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtracemill-probe.so.1");
    println!("cargo::rerun-if-changed=build.rs");
}
