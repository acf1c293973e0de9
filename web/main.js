import { showChat, startChat } from "./chat.js";
import { byId } from "./dom.js";
import { showMachine, startMachine } from "./machine.js";
import { startModels } from "./models.js";
import { startPlot } from "./plot.js";
import { startPulling } from "./pull.js";
import { keepFresh, watch } from "./state.js";

const views = ["chat", "machine", "models"];

function showView() {
  const wanted = views.find((view) => location.hash === `#${view}`) ?? "chat";
  for (const view of views) byId(`${view}-view`, HTMLElement).hidden = view !== wanted;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.getAttribute("href") === `#${wanted}` ? "page" : "false");
  }
  if (wanted === "chat") showChat();
  if (wanted === "machine") showMachine();
}

watch(({ status }) => {
  const parts = [`${status.models.length} loaded`];
  if (status.processing > 0) parts.push(`${status.processing} running`);
  if (status.waiting > 0) parts.push(`${status.waiting} waiting`);
  byId("activity", HTMLElement).textContent = parts.join(" · ");
});

startChat();
startPlot();
startMachine();
startPulling();
startModels();
addEventListener("hashchange", showView);
showView();
keepFresh();
