use proptest::prelude::*;

use super::demangle;

/// As `__cxa_demangle` of GCC 14 has them.
const CPP: &[(&str, &str)] = &[
    ("_ZNK3app3BoxIiE3getEi", "app::Box<int>::get(int) const"),
    ("_ZL4workv.isra.0.cold", "work() [clone .isra.0] [clone .cold]"),
    ("_ZN12_GLOBAL__N_13fooB5cxx11Ev", "(anonymous namespace)::foo[abi:cxx11]()"),
    ("_ZNSi7getlineEPclc", "std::istream::getline(char*, long, char)"),
    (
        "_ZNSsC1ERKSs",
        "std::basic_string<char, std::char_traits<char>, std::allocator<char> >::basic_string(std::string const&)",
    ),
    ("_ZN1AIiEC2IcEEmT_", "A<int>::A<char>(unsigned long, char)"),
    ("_ZN1AD0Ev", "A::~A()"),
    ("_ZN1AcvT_IiEEv", "A::operator int<int>()"),
    ("_ZlsIiEvT_", "void operator<< <int>(int)"),
    ("_ZThn8_N1A1fEv", "non-virtual thunk to A::f()"),
    ("_ZTv0_n24_N1AD1Ev", "virtual thunk to A::~A()"),
    ("_ZTV1A", "vtable for A"),
    (
        "_ZSt13__invoke_implIvRPFvvEJEET_St14__invoke_otherOT0_DpOT1_",
        "void std::__invoke_impl<void, void (*&)()>(std::__invoke_other, void (*&)())",
    ),
    ("_Z1fIJiRcEEvDpOT_", "void f<int, char&>(int&&, char&)"),
    ("_Z1fILl1ELb1ELc65ELin2EEvv", "void f<1l, true, (char)65, -2>()"),
    (
        "_Z1fRA5_KcM1AKFviEMS2_iPA2_A3_i",
        "f(char const (&) [5], void (A::*)(int) const, int A::*, int (*) [2][3])",
    ),
    ("_Z1fIiEPFvcET_", "void (*f<int>(int))(char)"),
    (
        "_ZZ4mainENKUliT_E0_clIcEEDaiS_",
        "auto main::{lambda(int, auto:1)#2}::operator()<char>(int, char) const",
    ),
    ("_Z1fIiEDTplfp_Li1EET_", "decltype ({parm#1}+(1)) f<int>(int)"),
    (
        "_ZSt9__fill_a1IPiiEN9__gnu_cxx11__enable_ifIXsrSt11__is_scalarIT0_E7__valueEvE6__typeET_S8_RKS4_",
        "__gnu_cxx::__enable_if<std::__is_scalar<int>::__value, void>::__type std::__fill_a1<int*, int>(int*, int*, int const&)",
    ),
    (
        "_Z1fIiENSt9enable_ifIXntsr3std7is_sameIT_cEE5valueEvE4typeEv",
        "std::enable_if<!std::is_same<int, char>::value, void>::type f<int>()",
    ),
    ("_ZNO1A1fEPDoFvvE", "A::f(void (*)() noexcept) &&"),
];

fn text(name: &str) -> Option<String> {
    Some(String::from_utf8(demangle(name.as_bytes())?.into()).unwrap())
}

#[test]
fn spells_cpp_as_perf_does() {
    for (mangled, plain) in CPP {
        assert_eq!(text(mangled).as_deref(), Some(*plain));
    }
}

#[test]
fn knows_rust_ocaml_and_stubs() {
    assert_eq!(text("_ZN4core3fmt5write17h0123456789abcdefE").unwrap(), "core::fmt::write");
    assert_eq!(text("_RNvCs15kBYyAo9fc_7mycrate7example").unwrap(), "mycrate::example");
    assert_eq!(text("camlStdlib__$2b$2b_12").unwrap(), "Stdlib.++_12");
    assert_eq!(text("_Znwm@plt").unwrap(), "operator new(unsigned long)@plt");
}

#[test]
fn leaves_other_names_alone() {
    for name in ["main", "f", "_Z", "_Z1fv@@V1", "_Z1fS_", "_Z1fT_", "camlfoo"] {
        assert_eq!(text(name), None, "{name}");
    }
}

#[test]
fn gives_up_on_names_that_explode() {
    for nested in ["P", "Z", "1AI", "PF", "Dtng", "1AIJ", "Th0_"] {
        assert_eq!(text(&format!("_Z1f{}i", nested.repeat(10_000))), None);
    }
    let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY".chars();
    let doubling: String = digits.map(|n| format!("S_IS{n}_S{n}_E")).collect();
    assert_eq!(text(&format!("_Z1f1AIiE{doubling}")), None);
}

proptest! {
    #![proptest_config(tracemill_testkit::seeded(3000))]

    #[test]
    fn takes_any_damage(
        (name, _) in prop::sample::select(CPP),
        edits in prop::collection::vec((2..100usize, 0..3usize, "[ST][0-3]?_|Dp|[A-Za-z0-9_.é]{0,2}"), 1..4),
    ) {
        let mut name = name.as_bytes().to_vec();
        for (at, removed, added) in edits {
            let at = at % (name.len() + 1);
            name.splice(at..name.len().min(at + removed), added.bytes());
        }
        demangle(&name);
    }
}
