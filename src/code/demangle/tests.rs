use super::{Name, demangle};

#[test]
fn names_read_as_in_perf() {
    for (mangled, name) in [
        ("main", "main"),
        ("_ZN4demo7Machine3runEPKhm.cold", "demo::Machine::run"),
        ("_ZN4demo13square_cornerIdLi40EEET_j", "demo::square_corner<double, 40>"),
        ("_ZN4demo12_GLOBAL__N_14walkEjj.constprop.0", "demo::(anonymous namespace)::walk"),
        ("_ZNKR1AIiJEE1fEv", "A<int>::f"),
        ("_ZNSt5arrayIiLm8EE4fillERKi", "std::array<int, 8ul>::fill"),
        ("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"),
        ("_ZN1AanES_", "A::operator&"),
        ("._ZN1A1fEv", ".A::f"),
        ("_Znwm@@GLIBCXX_3.4", "operator new@@GLIBCXX_3.4"),
        ("_ZN4life5Board4step17h0123456789abcdefE.llvm.42", "life::Board::step"),
        ("_ZN4a..b9$LT$T$GT$17h0123456789abcdefE", "a::b::<T>"),
        ("_RNvCs1234_7mycrate3foo.cold.1", "mycrate::foo"),
        ("_Z", "_Z"),
        ("_Rb_tree", "_Rb_tree"),
    ] {
        assert_eq!(demangle(mangled), name);
    }
}

#[test]
fn names_that_explode_stay_mangled() {
    // Each argument is a pair of the one before it.
    let pairs = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY".chars().skip(1);
    let doubling: String = pairs.map(|id| format!("S0_IS{id}_S{id}_E")).collect();
    let deep = "P".repeat(10_000);
    for name in [format!("_Z1fI1AIiiE{doubling}Evv"), format!("_Z1fI{deep}iEvv")] {
        assert!(demangle(&name).len() <= name.len(), "{name}");
    }
    assert_eq!(
        demangle("_Z1fI1AIiiES0_IS1_S1_EEvv"),
        "f<A<int, int>, A<A<int, int>, A<int, int> > >"
    );
}

#[test]
fn signatures_tell_namesakes_apart() {
    for (symbol, signature) in [
        ("_Z5parsed", "parse(double)"),
        ("_Z4scanl.cold", "scan(long) [clone .cold]"),
        ("_Z1fi.constprop.0.isra.1", "f(int) [clone .constprop.0] [clone .isra.1]"),
        ("_ZNKR1AIiJEE1fEv", "A<int>::f() const &"),
        ("_Z1fIJEEviDpT_", "f<>(int)"),
        ("_ZN1AD0Ev", "A::~A() [deleting]"),
        ("._ZN1A1fEv@V1", ".A::f()@V1"),
        ("_Z1f?", "_Z1f?"),
        ("_ZN1a1f17h0123456789abcdefE.llvm.42", "a::f::h0123456789abcdef [clone .llvm.42]"),
        ("_RNvCs1234_7mycrate3foo.cold.1", "mycrate::foo [clone .cold.1]"),
    ] {
        let expected = Name {
            plain: demangle(symbol).into(),
            signature: Some(signature.into()),
            linkage: Some(symbol.into()),
            file: None,
        };
        assert_eq!(Name::of(symbol), expected);
    }
    assert_eq!(Name::of("main.cold"), String::from("main.cold").into());
    assert_eq!(Name::of("_RNvCs1234_7mycrate3foo").signature, None);
}

#[test]
fn ocaml_names_of_every_version() {
    for (symbol, name) in [
        ("camlGrid__step_271", "Grid.step_271"),
        ("camlGrid__$2b$7c_305", "Grid.+|_305"),
        ("camlStdlib__List.map_333", "Stdlib.List.map_333"),
        ("camlGrid$add_12", "Grid.add_12"),
        ("camlGrid$$$2b_9", "Grid.+_9"),
        ("caml_call_gc", "caml_call_gc"),
        ("caml", "caml"),
    ] {
        assert_eq!(demangle(symbol), name);
    }
}

/// The symbols are clang 19's.
#[test]
fn constraints_are_left_out() {
    for (symbol, signature) in [
        ("_Z5twiceITkSt8integrallET_S0_", "twice<long>(long)"),
        ("_ZN2ns1aITkNS_5SmallEiEET_S1_S1_", "ns::a<int>(int, int)"),
        ("_ZN2ns1bITkNS_4FitsILi8EEElTk5Same2IT_ElEES3_S3_PT0_", "ns::b<long, long>(long, long*)"),
        ("_ZN2ns1SIiE1nITk5Same2IT_EiEEiS4_", "ns::S<int>::n<int>(int)"),
        ("_ZN2ns1SIiEF2frES1_Q5SmallIT_E", "ns::S<int>::friend fr(ns::S<int>)"),
        ("_ZN2ns1eITpTkSt8integralJilEEElDpT_", "ns::e<int, long>(int, long)"),
        ("_ZN2ns1kITkNS_5SmallEiEEDkNS_5SmallET_", "ns::k<int>(int)"),
        ("_ZNH2ns1SIiE4selfERKS1_", "ns::S<int>::self(this ns::S<int> const&)"),
        ("_ZW3geo4areaPS_5Shape", "area@geo(Shape@geo*)"),
        (
            "_ZN2ns1cIiQrQT__XplfL0p_Li1EXmlfL0p_Li2ERSt14convertible_toIlETNSt5decayIS1_E4typeEQ5SmallIS1_EEEES1_S1_",
            "ns::c<int>(int)",
        ),
        (
            "_ZZ3lamvENKUlTkSt8integralT_E_clIiEEDaS_QgtstS_Li1E",
            "lam()::{lambda(auto:1)#1}::operator()<int>(int) const",
        ),
    ] {
        let name = Name::of(symbol);
        assert_eq!(name.signature.unwrap(), signature);
        assert!(signature.starts_with(&name.plain), "{}", name.plain);
        for end in 0..symbol.len() {
            assert!(end == 0 || !Name::of(&symbol[..end]).plain.is_empty());
        }
    }
}

/// The names are as `c++filt -p` prints them.
#[test]
fn modules_and_literal_operators() {
    for (symbol, name) in [
        ("_ZW4geom4areal", "area@geom"),
        ("_ZN2nsW4geomW3sub5Shape4areaEPS2_", "ns::Shape@geom.sub::area"),
        ("_ZN2nsW4geomWP4part5ShapeC2Ev", "ns::Shape@geom:part::Shape"),
        ("_ZN2nsW3geo1AINS_S0_1BEE1fEv", "ns::A@geo<ns::B@geo>::f"),
        ("_ZW3geoplS_1AS0_", "operator+@geo"),
        ("_ZGIW4geom", "initializer for module geom"),
        ("_Zli5_lapsy", "operator\"\" _laps"),
        ("_ZN2nsli3_kmEy", "ns::operator\"\" _km"),
    ] {
        assert_eq!(demangle(symbol), name);
    }
}

#[track_caller]
fn assert_names(cases: &[(&str, &str)]) {
    for &(symbol, name) in cases {
        assert_eq!(demangle(symbol), name);
        // A damaged symbol gets some name, and causes no panic.
        for cut in 1..symbol.len() {
            assert!(!Name::of(&symbol[..cut]).plain.is_empty());
            assert!(!Name::of(&[&symbol[..cut], &symbol[cut + 1..]].concat()).plain.is_empty());
        }
    }
}

#[test]
fn d_names() {
    assert_names(&[
        ("_D4shop4cart6Basket5weighMFiZv", "shop.cart.Basket.weigh"),
        ("_D4shop4cart6Basket5weighMFiZv.cold", "shop.cart.Basket.weigh"),
        ("_D4shop6Basket6__ctorMFAxaZCQBaQy", "shop.Basket.this"),
        ("_D4shop5outerFNaNbPiZ5innerMFZv", "shop.outer.inner"),
        ("_D4shop__T3sumTiVAyaa2_6162ZQsFiZi", "shop.sum!(...)"),
        ("_D4shop10__T3BoxTiZ3Box3getMxFZi", "shop.Box!(...).get"),
        ("_DThn16_4shop6Basket4sizeMFZm", "thunk to shop.Basket.size"),
        ("_Dmain", "D main"),
        ("_DYNAMIC", "_DYNAMIC"),
        ("_D3abc_table", "_D3abc_table"),
    ]);
    let deep = format!("_D1fF{}iZv", "P".repeat(10_000));
    assert_eq!(demangle(&deep), deep);
}

#[test]
fn swift_names() {
    assert_names(&[
        ("$s4shop5tallyyS2iF", "shop.tally"),
        ("$s4shopAAyyF", "shop.shop"),
        ("$s4shop4CartV5totalSivg", "shop.Cart.total.getter"),
        ("$s4shop4CartV5itemsACSaySiG_tcfC", "shop.Cart.__allocating_init"),
        ("$s4shop4CartCfd", "shop.Cart.deinit"),
        ("$s4shop4CartVyS2icig", "shop.Cart.subscript.getter"),
        ("$s4shop4CartV2eeoiySbAC_ACtFZ", "shop.Cart.=="),
        ("$s4shop12ShoppingCartV05emptyC0yyF", "shop.ShoppingCart.emptyCart"),
        ("$s4shop4Cart33_0123456789ABCDEF0123456789ABCDEFLLV3addyySiF", "shop.Cart.add"),
        ("$s4shop5tallyyS2iFSbSiXEfU0_", "shop.tally.{closure#2}"),
        ("$s4shop5tallyyS2iF5innerL_yyF", "shop.tally.inner"),
        ("$sSS4shopE7slugifySSyF", "Swift.String.slugify"),
        ("$sSa4shopSiRszlE3sumSiyF", "Swift.Array.sum"),
        ("$sSlsE3mapySayqd__Gqd__7ElementQzKXEKlFSaySiG_SSTg5", "Swift.Collection.map"),
        ("$s4shop4CartVSHAASH9hashValueSivgTW", "shop.Cart.hashValue.getter"),
        ("$s4shop4CartVWOh", "outlined destroy of shop.Cart"),
        ("$s4shop4CartVMn", "$s4shop4CartVMn"),
    ]);
    let overload = Name::of("$s4shop5tallyyS2dF").signature;
    assert_eq!(overload.as_deref(), Some("shop.tally [$s4shop5tallyyS2dF]"));
}
