#pragma once

#include "server/http.h"
#include "server/json.h"
#include "server/service.h"

// Ollama's routes that list or change what is stored. The router answers the errors that they throw.
namespace candor::server::store_routes {

// "model", or its older spelling "name".
std::string named_model(const Field& body);

// The list of /api/ps, and the devices of one of its models.
Json describe_running(Service& service);
Json describe_parts(const std::vector<DevicePart>& parts);

void tags(Exchange& exchange, Service& service);
void show(Exchange& exchange, Service& service);
void ps(Exchange& exchange, Service& service);
void pull(Exchange& exchange, Service& service);
void create(Exchange& exchange, Service& service);
void copy(Exchange& exchange, Service& service);
void remove(Exchange& exchange, Service& service);
// HEAD and POST of /api/blobs/DIGEST.
void blob(Exchange& exchange, Service& service);

}  // namespace candor::server::store_routes
