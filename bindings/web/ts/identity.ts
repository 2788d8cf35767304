import * as wasm from "../build/wasm/pulse_web_wasm.js";
import { load } from "./load.js";
import type { Address } from "./types.js";

const MONTH_MS = 30 * 24 * 3600 * 1000;

/** One link of an auth chain, as `@dcl/crypto` has it. */
export interface AuthLink {
  type: string;
  payload: string;
  signature?: string;
}

/** Proves a text with an auth chain, as `Authenticator.signPayload` does. */
export type Signer = (payload: string) => Promise<AuthLink[]> | AuthLink[];

/** A wallet that signs as `personal_sign` does. An ethers `Wallet` or `JsonRpcSigner` is one. */
export interface Wallet {
  address: string;
  signMessage(text: string): Promise<string>;
}

/** A delegated key and the chain that vouches for it: all that is needed to sign as a wallet. */
export class Identity {
  /** @internal */
  readonly inner: wasm.Identity;

  private constructor(inner: wasm.Identity) {
    this.inner = inner;
  }

  /** A new throwaway wallet. */
  static async guest(): Promise<Identity> {
    await load();
    return new Identity(wasm.Identity.guest());
  }

  /** Reads what {@link toJson} wrote, or the `AuthIdentity` JSON of Decentraland's sign-in. */
  static async fromJson(json: string): Promise<Identity> {
    await load();
    return new Identity(wasm.Identity.from_json(json));
  }

  /** Asks the wallet for one signature, which lets a new key sign for it, by default for 30 days. */
  static async delegate(
    wallet: Wallet,
    expires: Date = new Date(Date.now() + MONTH_MS),
  ): Promise<Identity> {
    await load();
    const bytes = crypto.getRandomValues(new Uint8Array(32));
    const privateKey = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
    const payload = [
      "Decentraland Login",
      `Ephemeral address: ${wasm.address_of_key(privateKey)}`,
      `Expiration: ${expires.toISOString()}`,
    ].join("\n");
    const signature = await wallet.signMessage(payload);
    // A key's signature has 65 bytes. Any other is a contract's.
    const type = signature.length === 132 ? "ECDSA_EPHEMERAL" : "ECDSA_EIP_1654_EPHEMERAL";
    const authChain: AuthLink[] = [
      { type: "SIGNER", payload: wallet.address },
      { type, payload, signature },
    ];
    return Identity.fromJson(JSON.stringify({ ephemeralIdentity: { privateKey }, authChain }));
  }

  /** The wallet that this identity signs for. */
  get address(): Address {
    return this.inner.address();
  }

  /** When servers stop accepting its signatures. */
  get expires(): Date {
    return new Date(this.inner.expires());
  }

  /** Whether it was made by {@link guest}. */
  get isGuest(): boolean {
    return this.inner.is_guest();
  }

  /** A chain that proves `payload`. */
  sign(payload: string): AuthLink[] {
    return JSON.parse(this.inner.sign(payload));
  }

  /** The identity as JSON. It holds the delegated private key, so store it like a password. */
  toJson(): string {
    return this.inner.to_json();
  }
}
