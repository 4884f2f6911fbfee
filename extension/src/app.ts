import { Host } from "./host";
import { Panels } from "./panels";

/** What every feature is given. */
export class App extends Host {
  readonly panels: Panels = new Panels(this);
}
