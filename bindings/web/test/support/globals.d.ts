import type { ClientEvent, GameClient } from "pulse-web";

declare global {
  var client: GameClient;
  var events: ClientEvent[];
}
