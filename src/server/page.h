#pragma once

#include "server/http.h"
#include "server/service.h"

// The page of web/, and the routes that exist for it. The router answers the errors that they throw.
namespace candor::server::page {

// The page for a browser, and Ollama's greeting for any other client.
void front(Exchange& exchange, Service& service);
// /page/NAME
void file(Exchange& exchange, Service& service);

void status(Exchange& exchange, Service& service);
void machine(Exchange& exchange, Service& service);
void fit(Exchange& exchange, Service& service);
void load(Exchange& exchange, Service& service);

}  // namespace candor::server::page
