// A page of items. The service sorts and searches, so the size of the catalogue does not matter here.

import { address, navigate, showParameter } from "./address.js";
import { card } from "./card.js";
import { emptyNote, html, update } from "./dom.js";
import { count } from "./format.js";
import { itemTable } from "./item-table.js";
import { pager } from "./pager.js";

const PAGE_SIZE = 12;
const LAST_PAGE = 1_000_000;
const ORDERS = ["name", "worth", "estimate", "mean", "observations", "selected", "catalogue"];

export function itemsCard(view) {
  const pageNumber = () => Math.min(Math.max(parseInt(address().get("page")) || 1, 1), LAST_PAGE);
  const turnTo = (page, options) => navigate({ page: page > 1 && page }, options);

  /** A column first sorts from A to Z, or with the most or the best first. */
  function firstDirection(order) {
    const isCost = view.session.goal === "minimize" && ["worth", "estimate", "mean"].includes(order);
    return isCost || ["name", "catalogue"].includes(order) ? "ascending" : "descending";
  }

  function sorting() {
    const [asked, direction] = ["order", "direction"].map((name) => address().get(name));
    const order = ORDERS.includes(asked) ? asked : "selected";
    return { order, direction: ["ascending", "descending"].includes(direction) ? direction : firstDirection(order) };
  }

  function click({ target }) {
    const { order, item } = target.closest("button")?.dataset ?? {};
    if (item) navigate({ item: item !== address().get("item") && item });
    if (!order) return;
    const reversed = sorting().direction === "ascending" ? "descending" : "ascending";
    navigate({ order, direction: order === sorting().order ? reversed : firstDirection(order), page: null });
  }

  const search = html("input", {
    type: "search",
    placeholder: "Search items",
    "aria-label": "Search items",
    input: () => navigate({ search: search.value, page: null }, { field: search }),
  });
  const table = html("div.table", { click });
  const pages = pager((step) => turnTo(pageNumber() + step));
  let draw = () => {};

  const items = card({
    name: "items",
    title: "Items",
    controls: search,
    content: [table, pages.node],
    signal: view.signal,
    target: () =>
      view.url("items", {
        limit: PAGE_SIZE,
        cursor: (pageNumber() - 1) * PAGE_SIZE,
        search: address().get("search"),
        context: view.audience.context(),
        ...sorting(),
      }),
    show(page) {
      const lastPage = Math.max(Math.ceil(page.total / PAGE_SIZE), 1);
      if (pageNumber() > lastPage) return turnTo(lastPage, { replace: true });
      const [before, sorted] = [(pageNumber() - 1) * PAGE_SIZE, sorting()];
      const nothing = emptyNote("No item's id, name or title holds those words.");
      draw = () => update(table, page.total ? itemTable(page, view.session, sorted, address().get("item")) : nothing);
      draw();
      for (const { id, name } of page.items) view.names.set(id, name);
      update(items.scope, view.audience.caption());
      const range = `${count(before + 1)}–${count(before + page.items.length)} of ${count(page.total)}`;
      pages.show(page.total ? range : "", before > 0, page.next != null);
    },
  });

  return {
    ...items,
    follow(delay) {
      showParameter(search, "search");
      draw();
      items.follow(delay);
    },
  };
}
