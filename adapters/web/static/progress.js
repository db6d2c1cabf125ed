// The progress view is drawn by the server.

import { enableButtons } from "./page.js";

enableButtons();
