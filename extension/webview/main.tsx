import "@vscode/codicons/dist/codicon.css";
import "./shared/theme.css";
import { type ComponentProps, type FunctionComponent, render } from "preact";
import type { PanelName } from "../messages";
import { DiffPanel } from "./diff/DiffPanel";
import { FitPanel } from "./fit/FitPanel";
import { follow } from "./shared/bridge";
import { TokenizerPanel } from "./tokenizer/TokenizerPanel";
import { WeightsPanel } from "./weights/WeightsPanel";

const PANELS = { weights: WeightsPanel, tokenizer: TokenizerPanel, fit: FitPanel, diff: DiffPanel };

export type PanelProps<Name extends PanelName> = ComponentProps<(typeof PANELS)[Name]>;

follow(({ name, props }) => {
  const Panel = PANELS[name] as FunctionComponent;
  render(<Panel {...props} />, document.body);
});
