//! C++ names of the Itanium ABI, spelt as GCC's run-time library spells them for perf.
//!
//! The `cpp_demangle` crate does not do here: it loses parameters of variadic templates and of
//! template constructors, and spells literals, thunks and `std::` abbreviations its own way.

mod operators;
mod parse_expression;
mod parse_name;
mod parse_type;
mod parser;
mod print;
mod print_expression;
mod print_type;
mod tree;

/// How deeply parsing and printing may recurse.
const DEEPEST: u32 = 200;

pub(super) fn demangle(name: &str) -> Option<String> {
    // Two generations of compilers write `A::b` in an expression in ways that look alike.
    let parse = |has_old_scopes| parser::Parser::new(name, has_old_scopes).whole();
    let (nodes, root) = parse(false).or_else(|| parse(true))?;
    print::Printer::new(&nodes).whole(root)
}
