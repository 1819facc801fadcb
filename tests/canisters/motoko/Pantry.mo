import Prim "mo:⛔";
import Jar "Jar";

/// Creates canisters, calls them, sets timers, and has state of both kinds.
persistent actor Pantry {
  var visits = 0;
  var tidied = 0;
  transient var visitsSinceUpgrade = 0;

  public func visit() : async () {
    visits += 1;
    visitsSinceUpgrade += 1;
  };

  public query func counts() : async (Nat, Nat) { (visits, visitsSinceUpgrade) };

  public func stock(contents : Text, cycles : Nat) : async Principal {
    Prim.principalOfActor(await (with cycles) Jar.Jar(contents));
  };

  public func relabel(jar : Jar.Jar, contents : Text) : async () {
    ignore await (system Jar.Jar)(#upgrade jar)(contents);
  };

  public func dip(jar : Jar.Jar) : async Nat { await jar.dip() };

  public func dipAfter(seconds : Nat64, jar : Jar.Jar) : async () {
    let job = func() : async () { ignore await jar.dip() };
    ignore Prim.setTimer<system>(seconds * 1_000_000_000, false, job);
  };

  public composite query func peek(jar : Jar.Jar) : async (Text, Nat) { await jar.describe() };

  /// Replies with the error that it caught.
  public func drop(jar : Jar.Jar) : async ?Text {
    try { await jar.crack(); null } catch (error) { ?Prim.errorMessage(error) };
  };

  /// Traps in a callback, so that `finally` has to run as the cleanup.
  public func spill(jar : Jar.Jar) : async () {
    try { ignore await jar.dip(); Prim.trap("spilt") } finally { tidied += 1 };
  };

  public query func timesTidied() : async Nat { tidied };
};
