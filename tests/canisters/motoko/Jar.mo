import Prim "mo:⛔";

/// What a pantry creates.
persistent actor class Jar(contents : Text) {
  var spoonfuls = 0;

  public func dip() : async Nat {
    spoonfuls += 1;
    spoonfuls;
  };

  public query func describe() : async (Text, Nat) { (contents, spoonfuls) };

  public func crack() : async () { Prim.trap("the jar cracked") };
};
